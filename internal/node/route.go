package node

import (
	"io"
	"net/http"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/internal/server"
)

const (
	healthPath = "/healthz"
	readyPath  = "/readyz"

	// handoverWait is how long a request waits for a writer, which covers a graceful change of one.
	handoverWait = time.Second
	handoverPoll = 20 * time.Millisecond
	// drainTimeout is how long requests in progress may take once the gateway is stopping.
	drainTimeout = 10 * time.Second
	lastPolls    = 250 * time.Millisecond
)

var (
	errStarting = api.Errorf(api.CodeUnavailable, "the gateway is starting or recovering; try again")
	errStopping = api.Errorf(api.CodeUnavailable, "the gateway is stopping; try another, or again")
	errNoQuorum = api.Errorf(api.CodeUnavailable, "this gateway cannot reach a majority of the broker's nodes; try another, or again")
	errNoWriter = api.Errorf(api.CodeUnavailable, "no gateway is the writer at the moment; try again")
)

func (n *Node) route(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == healthPath:
		_, _ = io.WriteString(w, "ok\n") // the caller has hung up
	case !n.prepared.Load(), n.roster.seeding():
		server.WriteProblem(w, n.whyClosed())
	default:
		n.dispatch(w, r)
	}
}

// dispatch serves a request here if this is the writer, and otherwise forwards it.
func (n *Node) dispatch(w http.ResponseWriter, r *http.Request) {
	if !n.requests.enter() {
		server.WriteProblem(w, errStopping)
		return
	}
	defer n.requests.leave()
	for began := time.Now(); ; {
		refusal := n.deliver(w, r)
		if refusal == nil {
			return
		} else if refusal != errNoWriter || time.Since(began) > handoverWait || !pause.For(r.Context(), handoverPoll) {
			server.WriteProblem(w, refusal)
			return
		}
	}
}

// deliver returns nil once the request has been answered. Otherwise it is untouched.
func (n *Node) deliver(w http.ResponseWriter, r *http.Request) *api.Error {
	c := n.core.Load()
	if c == nil {
		return n.whyClosed()
	}
	if !c.broker.Reachable() {
		return errNoQuorum
	}
	if t := c.term.Load(); t != nil && t.serve(w, r) {
		return nil
	} else if c.broker.Alone() {
		return n.whyClosed()
	}
	if heard := c.store.Heard(); heard.Alive() && c.forward(w, r, heard.Term) {
		return nil
	}
	return errNoWriter
}

func (n *Node) setCore(c *core) {
	n.inspecting.Lock()
	defer n.inspecting.Unlock()
	n.core.Store(c)
}
