package node

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/postlude-dev/postlude/internal/dispatch"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/internal/server"
	"github.com/postlude-dev/postlude/store"
)

const resignTimeout = time.Second

// term is everything that lives only while this gateway is the writer.
type term struct {
	dispatch *dispatch.Dispatcher
	api      *server.Server
	requests gate
}

// termTopic is where a term's writer takes forwarded requests.
func termTopic(number uint64) string { return "term-" + strconv.FormatUint(number, 10) }

// lead serves until the term or the context ends, and says why it stopped.
func (c *core) lead(ctx context.Context, writer *store.Writer) error {
	defer writer.Close()
	n := c.node
	starting, cancel := writer.WithinTerm(ctx)
	defer cancel()
	d, err := dispatch.Start(starting, writer, c.broker, n.log)
	if err != nil {
		pause.For(ctx, reopenPause/10)
		return err
	}
	defer d.Close()
	t := &term{dispatch: d, api: server.New(d, n.log)}
	t.api.Nodes = c.nodes

	if !c.broker.Alone() {
		tunnels, err := c.broker.Listen(termTopic(writer.Term()))
		if err != nil {
			return err
		}
		stop := n.serve(tunnels, &http.Server{Handler: http.HandlerFunc(t.serveForwarded), Protocols: tunnelProtocols(), HTTP2: tunnelSettings()})
		defer func() { _ = stop() }() // the followers learn of it either way
		n.log.Info("this gateway is the writer", "term", writer.Term())
	}
	stopEnrolling, err := c.broker.Handle(enrolTopic, func(request []byte) []byte { return answerEnrolment(ctx, t.api, request) })
	if err != nil {
		return err
	}
	defer stopEnrolling()

	c.term.Store(t)
	select {
	case <-ctx.Done():
	case <-writer.Done():
		if !errors.Is(writer.Err(), store.ErrRestored) {
			n.log.Warn("this gateway is no longer the writer", "reason", writer.Err())
		}
	}
	c.term.Store(nil)
	d.Drain()
	if writer.Err() != nil {
		return writer.Err()
	}

	t.requests.shut(drainTimeout)
	if c.broker.Alone() {
		return nil
	}
	resigning, cancel := context.WithTimeout(context.Background(), resignTimeout)
	defer cancel()
	return writer.Resign(resigning)
}

// serve reports false if the term takes no more requests.
func (t *term) serve(w http.ResponseWriter, r *http.Request) bool {
	if !t.requests.enter() {
		return false
	}
	defer t.requests.leave()
	if r.URL.Path != readyPath {
		t.api.ServeHTTP(w, r)
	} else if t.dispatch.Store.View(r.Context(), func(*store.Tx) error { return nil }) != nil {
		server.WriteProblem(w, errNoWriter)
	} else {
		_, _ = io.WriteString(w, "ok\n") // the caller has hung up
	}
	return true
}

func (t *term) serveForwarded(w http.ResponseWriter, r *http.Request) {
	if !t.serve(w, r) {
		server.WriteProblem(w, errNoWriter)
	}
}
