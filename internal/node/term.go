package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/auth"
	"github.com/postlude-dev/postlude/internal/dispatch"
	"github.com/postlude-dev/postlude/internal/server"
	"github.com/postlude-dev/postlude/store"
)

// term is everything that lives only while this gateway is the writer.
type term struct {
	writer   *store.Writer
	dispatch *dispatch.Dispatcher
	api      *server.Server
}

func (n *Node) beginTerm(ctx context.Context) (*term, error) {
	writer, err := n.store.Lead(ctx)
	if err != nil {
		return nil, err
	}
	t := &term{writer: writer}
	if n.adminToken == "" {
		err = n.enrol(ctx, writer)
	}
	if err == nil {
		t.dispatch, err = dispatch.Start(ctx, writer, n.broker, n.log)
	}
	if err != nil {
		writer.Close()
		return nil, err
	}
	t.api = server.New(t.dispatch, n.log)
	n.term.Store(t)
	return t, nil
}

// lead sees each term out and begins the next, until the context ends or the data cannot be served.
func (n *Node) lead(ctx context.Context, t *term) {
	defer close(n.done)
	for {
		select {
		case <-ctx.Done():
		case <-t.writer.Done():
			n.log.Warn("no longer the writer", "reason", t.writer.Err())
		}
		n.term.Store(nil)
		t.dispatch.Close()
		t.writer.Close()

		for t = nil; t == nil; {
			if ctx.Err() != nil {
				return
			}
			var err error
			if t, err = n.beginTerm(ctx); errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrIncompatible) {
				n.failure = err
				return
			}
		}
	}
}

// enrol makes this gateway's admin token valid. The file is written first, so
// that no crash leaves a valid token that nobody has.
func (n *Node) enrol(ctx context.Context, writer *store.Writer) (err error) {
	try := func(token string) error {
		return writer.Update(ctx, func(tx *store.Tx) error {
			_, err := auth.Enrol(tx, "the gateway", auth.HashOf(token), time.Now().UnixMilli())
			tx.OnCommit(func() { n.adminToken = token })
			return err
		})
	}
	if n.opts.AdminToken != "" {
		if err := try(n.opts.AdminToken); err != nil {
			return fmt.Errorf("POSTLUDE_ADMIN_TOKEN: %w", err)
		}
		return nil
	}

	token, err := n.dir.ReadAdminToken()
	if err != nil {
		return err
	}
	if token != "" {
		if err := try(token); !errors.Is(err, auth.ErrRevoked) {
			return err
		}
	}
	token = auth.NewSecret()
	if err := n.dir.WriteAdminToken(token); err != nil {
		return err
	}
	return try(token)
}

var errNotServing = api.Errorf(api.CodeUnavailable, "the gateway is starting or recovering; try again")

func (n *Node) route(w http.ResponseWriter, r *http.Request) {
	t := n.term.Load()
	switch {
	case r.URL.Path == "/healthz", r.URL.Path == "/readyz" && t != nil:
		_, _ = io.WriteString(w, "ok\n") // the caller has hung up
	case t == nil:
		server.WriteProblem(w, errNotServing)
	default:
		t.api.ServeHTTP(w, r)
	}
}
