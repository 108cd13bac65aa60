// Package node runs one gateway: its data directory, broker, store and
// listeners. As the writer it serves the API; otherwise it forwards to the writer.
package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/store"
)

// reopenPause is the wait before a broker that gave up is started again.
const reopenPause = time.Second

// Options configure a gateway.
type Options struct {
	DataDir    string // default: config.DefaultDataDir
	Listen     string // default: api.DefaultAddress
	AdminToken string // default: the one in the data directory, made at the first start
	Logger     hclog.Logger

	// Prepare, if set, runs with an admin's client before any other caller is served.
	Prepare func(context.Context, *sdk.Client) error

	TLSCert, TLSKey string
	AllowPlaintext  bool // beyond loopback

	// At most one of these is set. With neither, the gateway stands alone.
	Cluster *config.Cluster
	NATS    *config.NATS
	Name    string // with NATS; default: the host's name and the port
}

// Node is a running gateway.
type Node struct {
	opts       Options
	log        hclog.Logger
	name       string
	address    string // where it listens
	url        string
	adminToken string

	dir        *config.DataDir
	core       atomic.Pointer[core] // nil while there is no broker
	inspecting sync.Mutex           // keeps the core open while it is being described
	roster     roster
	requests   gate
	seeding    atomic.Bool
	prepared   atomic.Bool

	halt     context.CancelFunc
	hurry    context.Context // ends when long polls must
	hurryNow context.CancelFunc
	done     chan struct{}
	failure  error // set before done is closed
	closers  []func() error
	close    func() error
}

// Start returns once the gateway serves, which in a cluster takes a majority
// of the nodes. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Node, error) {
	n := &Node{opts: opts, log: cmp.Or(opts.Logger, hclog.NewNullLogger()), done: make(chan struct{})}
	n.hurry, n.hurryNow = context.WithCancel(context.Background())
	n.close = sync.OnceValue(n.unwind)
	if err := n.start(ctx); err != nil {
		if closeErr := n.close(); n.failure != nil {
			return nil, closeErr // which says why the start was cut short
		}
		return nil, err
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) (err error) {
	if err := n.opts.validate(); err != nil {
		return err
	}
	if n.dir, err = config.OpenDataDir(cmp.Or(n.opts.DataDir, config.DefaultDataDir())); err != nil {
		return err
	}
	n.onClose(n.dir.Close)
	// The port is taken first, so that a clash shows before any slow recovery.
	if err := n.listen(); err != nil {
		return err
	}
	if err := n.prepareDeployment(ctx); err != nil {
		return err
	}

	running, halt := context.WithCancel(context.Background())
	n.halt = halt
	n.onClose(n.stop)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		defer close(n.done)
		n.failure = n.run(running)
	}()

	if err := n.enrol(ctx); err != nil {
		return err
	}
	if err := n.prepare(ctx); err != nil {
		return err
	}
	n.prepared.Store(true)
	return n.dir.Announce(n.url)
}

// prepare works through a port of its own, while the public ones still refuse.
func (n *Node) prepare(ctx context.Context) (err error) {
	if !n.seeding.Load() && n.opts.Prepare == nil {
		return nil
	}
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return err
	}
	stop := n.serve(listener, &http.Server{Handler: http.HandlerFunc(n.dispatch)})
	defer func() { err = errors.Join(err, stop()) }()
	admin, err := sdk.New(listener.Addr().String(), n.adminToken)
	if err != nil {
		return err
	}
	defer admin.Close()
	if err := n.plantSeed(ctx, admin); err != nil || n.opts.Prepare == nil {
		return err
	}
	return n.opts.Prepare(ctx, admin)
}

// run keeps a core going until the context ends or the data cannot be served.
func (n *Node) run(ctx context.Context) error {
	for opened := false; n.awaitRoom(ctx); opened = true {
		c, err := n.openCore(ctx)
		if err == nil {
			err = errors.Join(c.run(ctx), c.close())
		} else if !opened && ctx.Err() == nil {
			return err
		}
		switch {
		case ctx.Err() != nil && c == nil:
			return nil
		case ctx.Err() != nil, store.Fatal(err), errors.Is(err, broker.ErrUnsafe):
			return err
		}
		n.log.Error("storage is closed, and will be opened again", "reason", err)
		pause.For(ctx, reopenPause)
	}
	return nil
}

// stop lets the requests in progress finish, and then hands over and closes the core.
func (n *Node) stop() error {
	// Claims that are on their way through this node get a moment to reach their workers.
	defer time.AfterFunc(lastPolls, n.hurryNow).Stop()
	if c := n.core.Load(); c != nil {
		c.drain()
	}
	if !n.requests.shut(drainTimeout) {
		n.log.Warn("cutting off the requests that are still running", "after", drainTimeout)
	}
	n.halt()
	<-n.done
	return n.failure
}

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

func (n *Node) unwind() (err error) {
	defer n.hurryNow()
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// Close drains and stops the gateway, and returns the failure that ended it, if any. Closing twice is safe.
func (n *Node) Close() error { return n.close() }

// Done is closed when the gateway can no longer serve. Close then says why.
func (n *Node) Done() <-chan struct{} { return n.done }

// URL is where clients on this machine reach the gateway.
func (n *Node) URL() string { return n.url }

// Name tells this gateway from the others of its deployment.
func (n *Node) Name() string { return n.name }

// AdminToken is this gateway's own admin token.
func (n *Node) AdminToken() string { return n.adminToken }

// Dir is the data directory.
func (n *Node) Dir() *config.DataDir { return n.dir }
