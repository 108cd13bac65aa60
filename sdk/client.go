// Package sdk is the Go client of a Postlude gateway, and the worker that
// runs a plugin's handler on its claims.
//
// A call that fails returns its context's error or an error that wraps an
// [api.Error]; [api.CodeOf] gives the code.
package sdk

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/postlude-dev/postlude/api"
)

// DefaultRetryBudget outlasts a gateway's restart and a cluster's change of writer.
const DefaultRetryBudget = 20 * time.Second

// Client calls a gateway, or any node of a cluster. It is safe for concurrent
// use, and faster when shared: concurrent calls travel together.
type Client struct {
	*gateways
	token  string
	budget time.Duration

	sessions *coalescer[api.SessionEnded]
	acks     *coalescer[api.Acked]
	state    *coalescer[api.StateAnswer]
	stores   sync.Map // the options that each was opened with
}

// gateways is what a client shares with those derived from it.
type gateways struct {
	urls      []string
	preferred atomic.Int64              // an index into urls
	sought    atomic.Pointer[time.Time] // when the writer was last looked for
	transport *http.Transport
}

// New returns a client of the gateways at urls, which are separated by
// commas. One without a scheme means http. Nothing is dialled until a call.
func New(urls, token string) (*Client, error) {
	g := &gateways{transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: 10 * time.Second,
		MaxIdleConnsPerHost:   1024,
		IdleConnTimeout:       50 * time.Second,
		DisableCompression:    true,
		ReadBufferSize:        16 << 10,
		WriteBufferSize:       16 << 10,
	}}
	for address := range strings.SplitSeq(urls, ",") {
		if address = strings.TrimSpace(address); address == "" {
			continue
		}
		base, err := baseURL(address)
		if err != nil {
			return nil, err
		}
		g.urls = append(g.urls, base)
	}
	if len(g.urls) == 0 {
		return nil, api.Invalidf("no gateway URL is given: use one such as http://%s", api.DefaultAddress)
	}
	return newClient(g, token, DefaultRetryBudget), nil
}

// FromEnv returns a client of POSTLUDE_URL, or else of the default address,
// with the token in POSTLUDE_TOKEN.
func FromEnv() (*Client, error) {
	return New(cmp.Or(os.Getenv("POSTLUDE_URL"), api.DefaultAddress), os.Getenv("POSTLUDE_TOKEN"))
}

func newClient(g *gateways, token string, budget time.Duration) *Client {
	// A token read from a file may bring a byte order mark and a line end.
	token = strings.TrimFunc(token, func(r rune) bool { return r == '\uFEFF' || unicode.IsSpace(r) })
	c := &Client{gateways: g, token: token, budget: budget}
	c.sessions = newCoalescer[api.SessionEnded](c, "/v1/batch/sessions", api.Packed)
	c.acks = newCoalescer[api.Acked](c, "/v1/batch/acks", api.JSONLines)
	c.state = newCoalescer[api.StateAnswer](c, "/v1/batch/state", api.JSONLines)
	return c
}

func baseURL(address string) (string, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		// The address is not quoted, since it may hold a password.
		return "", api.Invalidf("a gateway URL is malformed: use the form http://%s, with no user, password or query", api.DefaultAddress)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// WithToken returns a client that shares c's connections and has another token.
func (c *Client) WithToken(token string) *Client { return newClient(c.gateways, token, c.budget) }

// WithRetryBudget returns a client that shares c's connections and gives a
// call up once it has been failing for that long. With 0, each URL is tried once.
func (c *Client) WithRetryBudget(budget time.Duration) *Client {
	return newClient(c.gateways, c.token, budget)
}

// URL returns the client's URLs, in the form that New takes.
func (c *Client) URL() string { return strings.Join(c.urls, ",") }

// Close closes the connections that are idle. It interrupts no call, and the
// clients that share them remain usable.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
