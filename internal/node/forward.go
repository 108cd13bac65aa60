package node

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/server"
)

const dialTimeout = 500 * time.Millisecond

func tunnelProtocols() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true) // the broker's own connections are encrypted
	return protocols
}

func tunnelSettings() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams: 100_000,
		// Far more than a stream's share, so that a few slow ones hold up no others.
		MaxReceiveBufferPerConnection: 256 << 20,
		MaxReceiveBufferPerStream:     1 << 20,
		MaxReadFrameSize:              1 << 20,
		SendPingTimeout:               time.Second,
		PingTimeout:                   3 * time.Second,
	}
}

// link is the one connection that carries all of a follower's requests to the writer.
type link struct {
	mu     sync.Mutex
	term   uint64
	conn   *http.ClientConn
	open   []*http.ClientConn // conn, and earlier ones left to deliver their last answers
	failed time.Time
}

func (c *core) connect(term uint64) *http.ClientConn {
	l := &c.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil && l.term == term && l.conn.Available() > 0 {
		return l.conn
	} else if time.Since(l.failed) < handoverPoll {
		return nil // every waiting request would otherwise dial in its turn
	}
	transport := &http.Transport{
		Protocols: tunnelProtocols(), HTTP2: tunnelSettings(), DisableCompression: true, ExpectContinueTimeout: time.Minute,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return c.broker.Dial(ctx, termTopic(term)) },
	}
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	conn, err := transport.NewClientConn(ctx, "http", "writer:80")
	if err != nil {
		l.failed = time.Now()
		return nil
	}
	l.open = append(slices.DeleteFunc(l.open, func(old *http.ClientConn) bool { return old.Err() != nil }), conn)
	l.term, l.conn = term, conn
	return conn
}

func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.open {
		_ = conn.Close() // a tunnel's never fails
	}
}

// forward reports false if the writer could not be reached, and so nothing was sent.
func (c *core) forward(w http.ResponseWriter, r *http.Request, term uint64) bool {
	conn := c.connect(term)
	if conn == nil {
		return false
	}
	// A read is safe to cut off, and so is a long poll: the writer takes back what it cannot deliver.
	harmless := r.Method == http.MethodGet || r.URL.Path == "/v1/claims"
	if harmless {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(c.node.hurry, cancel)()
		r = r.WithContext(ctx)
	}
	proxy := httputil.ReverseProxy{
		Transport:  conn,
		BufferPool: copyBuffers{},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "http", "writer", r.URL.RawQuery
		},
		ErrorLog: c.node.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			if r.Method == http.MethodGet {
				server.WriteProblem(w, errNoWriter)
			} else {
				server.WriteProblem(w, api.Errorf(api.CodeOutcomeUnknown, "the writer was lost before it answered"))
			}
		},
	}
	w.Header().Set(api.ForwardedHeader, "1")
	proxy.ServeHTTP(w, r)
	return true
}

type copyBuffer = [32 << 10]byte

var copyBufferPool = sync.Pool{New: func() any { return new(copyBuffer) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte       { return copyBufferPool.Get().(*copyBuffer)[:] }
func (copyBuffers) Put(buffer []byte) { copyBufferPool.Put((*copyBuffer)(buffer)) }
