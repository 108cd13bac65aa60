// Package gatewaytest starts a real gateway, with its embedded broker, inside a test.
package gatewaytest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/node"
	"github.com/postlude-dev/postlude/sdk"
)

// Gateway is a running gateway. Its methods fail the test instead of returning errors.
type Gateway struct {
	URL        string
	AdminToken string
	Dir        string // the data directory
	Admin      *sdk.Client

	t    testing.TB
	node *node.Node
}

// Start starts a gateway on a free loopback port and a temporary directory.
// It stops when the test ends. Its warnings go to the test's log.
func Start(t testing.TB) *Gateway {
	t.Helper()
	g := &Gateway{t: t, Dir: filepath.Join(t.TempDir(), "data")}
	g.start("127.0.0.1:0")
	t.Cleanup(g.Stop)
	g.URL, g.AdminToken = g.node.URL(), g.node.AdminToken()
	g.Admin = g.Client(g.AdminToken)
	return g
}

func (g *Gateway) start(address string) {
	g.t.Helper()
	log := hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, Output: g.t.Output()})
	started, err := node.Start(g.t.Context(), node.Options{DataDir: g.Dir, Listen: address, Logger: log})
	g.check(err)
	g.node = started
}

// Stop drains and stops the gateway. Stopping twice is safe.
func (g *Gateway) Stop() {
	g.t.Helper()
	g.check(g.node.Close())
}

// Restart stops the gateway if it is running, and starts it on the same address and data.
func (g *Gateway) Restart() {
	g.t.Helper()
	g.Stop()
	g.start(strings.TrimPrefix(g.URL, "http://"))
}

// Install installs or upgrades a plugin from the text of its manifest, and
// returns a client with a token of that plugin.
func (g *Gateway) Install(manifest string) *sdk.Client {
	g.t.Helper()
	parsed, err := config.ParseManifest([]byte(manifest))
	g.check(err)
	_, err = g.Admin.InstallPlugin(g.t.Context(), parsed.ID, []byte(manifest), api.InstallOptions{})
	g.check(err)
	return g.Client(g.Token(api.TokenRequest{Role: api.TokenPlugin, Plugin: parsed.ID}))
}

// Token creates a token.
func (g *Gateway) Token(request api.TokenRequest) string {
	g.t.Helper()
	token, err := g.Admin.CreateToken(g.t.Context(), request)
	g.check(err)
	return token.Token
}

// Client returns a client with a token. It is closed when the test ends.
func (g *Gateway) Client(token string) *sdk.Client {
	g.t.Helper()
	client, err := sdk.New(g.URL, token)
	g.check(err)
	g.t.Cleanup(func() { client.Close() })
	return client
}

// Configure applies a JSON merge patch to the runtime configuration.
func (g *Gateway) Configure(patch string) {
	g.t.Helper()
	_, err := g.Admin.PatchConfig(g.t.Context(), []byte(patch))
	g.check(err)
}

func (g *Gateway) check(err error) {
	if err != nil {
		g.t.Helper()
		g.t.Fatal(err)
	}
}
