//go:build linux || darwin

package integration

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/sdk"
)

// gateway is `gateway serve` on a temporary directory and a free port.
// It has the methods of its latest process, such as kill and terminate.
type gateway struct {
	*process
	dir, url, adminToken string
	admin                *sdk.Client

	flags []string
}

// startGateway returns once the gateway is ready. The flags are added to its command line.
func startGateway(t testing.TB, flags ...string) *gateway {
	t.Helper()
	g := &gateway{dir: filepath.Join(t.TempDir(), "data"), flags: flags}
	g.serve(t, "127.0.0.1:0")
	return g
}

// restart starts a gateway that has ended, on the same directory and port.
func (g *gateway) restart() {
	g.t.Helper()
	g.serve(g.t, strings.TrimPrefix(g.url, "http://"))
}

func (g *gateway) serve(t testing.TB, address string) {
	t.Helper()
	g.process = start(t, nil, append([]string{gatewayBinary, "serve", "--data", g.dir, "--listen", address}, g.flags...)...)
	eventually(t, "the gateway announces itself", func() bool {
		if !g.running() {
			t.Fatal("the gateway ended while starting")
		}
		url, token, announced := config.FindGateway(g.dir)
		if announced && g.admin == nil {
			g.url, g.adminToken = url, token
			g.admin = g.client(token)
		}
		return announced
	})
	check(t, g.admin.Ready(t.Context()))
}

// client waits out a restart. Use WithRetryBudget for one that does not.
func (g *gateway) client(token string) *sdk.Client {
	g.t.Helper()
	client, err := sdk.New(g.url, token)
	check(g.t, err)
	g.t.Cleanup(client.Close)
	return client.WithRetryBudget(patience)
}

func (g *gateway) token(request api.TokenRequest) string {
	g.t.Helper()
	token, err := g.admin.CreateToken(g.t.Context(), request)
	check(g.t, err)
	return token.Token
}

// configure applies a JSON merge patch to the runtime configuration.
func (g *gateway) configure(patch string) {
	g.t.Helper()
	_, err := g.admin.PatchConfig(g.t.Context(), []byte(patch))
	check(g.t, err)
}

// end hands over a session in which the user said each of the texts.
func (g *gateway) end(sessionID string, texts ...string) {
	g.t.Helper()
	_, err := g.admin.EndSession(g.t.Context(), session(sessionID, texts...))
	check(g.t, err)
}

func session(id string, texts ...string) api.Session {
	s := api.Session{SessionHeader: api.SessionHeader{SessionID: id}}
	for _, text := range texts {
		s.Entries = append(s.Entries, api.Entry{Role: api.RoleUser, Text: text})
	}
	return s
}

// request makes one plain HTTP call, and returns the status and the body.
func (g *gateway) request(token, method, path string, body io.Reader) (int, []byte) {
	g.t.Helper()
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.url+path, body)
	check(g.t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	check(g.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(g.t, err)
	return response.StatusCode, answer
}

// command runs an operator's command against the gateway.
func (g *gateway) command(args ...string) *process {
	return start(g.t, []string{"POSTLUDE_URL=" + g.url, "POSTLUDE_TOKEN=" + g.adminToken}, append([]string{gatewayBinary}, args...)...)
}
