// Package node runs one gateway: its data directory, broker, store and listener.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/store"
)

// drainTimeout is how long requests in progress may take once the gateway is stopping.
const drainTimeout = 10 * time.Second

// Options configure a gateway.
type Options struct {
	DataDir    string // default: config.DefaultDataDir
	Listen     string // default: api.DefaultAddress
	AdminToken string // default: the one in the data directory, made at the first start
	Logger     hclog.Logger
}

// Node is a running gateway.
type Node struct {
	opts       Options
	log        hclog.Logger
	url        string
	adminToken string

	dir    *config.DataDir
	broker *broker.Broker
	store  *store.Store
	http   *http.Server
	term   atomic.Pointer[term] // nil while this gateway is not the writer

	resign  context.CancelFunc
	done    chan struct{}
	failure error // set before done is closed
	closers []func() error
	close   func() error
}

// Start returns once the gateway serves. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Node, error) {
	n := &Node{opts: opts, log: cmp.Or(opts.Logger, hclog.NewNullLogger()), done: make(chan struct{})}
	n.close = sync.OnceValue(n.unwind)
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.close())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) (err error) {
	if n.dir, err = config.OpenDataDir(cmp.Or(n.opts.DataDir, config.DefaultDataDir())); err != nil {
		return err
	}
	n.onClose(n.dir.Close)

	// The port is taken first, so that a clash shows before any slow recovery.
	listener, err := net.Listen("tcp", cmp.Or(n.opts.Listen, api.DefaultAddress))
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	n.url = "http://" + reachable(listener.Addr().(*net.TCPAddr))
	n.serve(listener)

	if n.broker, err = broker.Open(ctx, broker.Options{Dir: n.dir.BrokerPath(), Logger: n.log}); err != nil {
		return err
	}
	n.onClose(func() error { n.broker.Close(); return nil })
	if n.store, err = store.Open(store.Options{Dir: n.dir.PebblePath(), Broker: n.broker, Logger: n.log}); err != nil {
		return err
	}
	n.onClose(n.store.Close)

	first, err := n.beginTerm(ctx)
	if err != nil {
		return err
	}
	var leading context.Context
	leading, n.resign = context.WithCancel(context.Background())
	go n.lead(leading, first)
	n.onClose(n.stop)
	return n.dir.Announce(n.url)
}

// reachable is the address that a client on this machine dials.
func reachable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}).String()
	}
	return address.String()
}

func (n *Node) serve(listener net.Listener) {
	n.http = &http.Server{
		Handler:           http.HandlerFunc(n.route),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          n.log.Named("http").StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	served := make(chan error, 1)
	go func() { served <- n.http.Serve(listener) }()
	n.onClose(func() error {
		closeErr := n.http.Close()
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return closeErr
	})
}

// stop lets the requests in progress finish, and then ends the term.
func (n *Node) stop() error {
	if t := n.term.Load(); t != nil {
		t.dispatch.Drain()
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if n.http.Shutdown(ctx) != nil {
		n.log.Warn("cutting off the requests that are still running", "after", drainTimeout)
	}
	n.resign()
	<-n.done
	return n.failure
}

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

func (n *Node) unwind() (err error) {
	for i := len(n.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, n.closers[i]())
	}
	return err
}

// Close drains and stops the gateway, and returns the failure that ended it, if any. Closing twice is safe.
func (n *Node) Close() error { return n.close() }

// Done is closed when the gateway can no longer serve. Close then says why.
func (n *Node) Done() <-chan struct{} { return n.done }

// URL is where clients on this machine reach the gateway.
func (n *Node) URL() string { return n.url }

// AdminToken is this gateway's own admin token.
func (n *Node) AdminToken() string { return n.adminToken }

// Dir is the data directory.
func (n *Node) Dir() *config.DataDir { return n.dir }
