//go:build linux || darwin

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
)

// begin starts a POST and returns once the gateway is reading its body. The
// result sends the body, and gives the status.
func (g *gateway) begin(token, path string) (finish func(body string) int) {
	g.t.Helper()
	reading, answered := make(chan struct{}), make(chan int, 1)
	trace := httptrace.WithClientTrace(g.t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(reading) }})
	from, to := io.Pipe()
	request, err := http.NewRequestWithContext(trace, http.MethodPost, g.url+path, from)
	check(g.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Expect": {"100-continue"}}
	go func() {
		defer close(answered)
		if response, err := (&http.Transport{ExpectContinueTimeout: patience, DisableKeepAlives: true}).RoundTrip(request); err == nil {
			defer response.Body.Close()
			answered <- response.StatusCode
		}
	}()
	select {
	case <-reading:
	case status := <-answered:
		g.t.Fatalf("%s was answered early, with %d", path, status)
	}
	return func(body string) int {
		_, _ = io.WriteString(to, body) // the status tells
		_ = to.Close()
		return <-answered
	}
}

func TestSIGTERMDrainsTheGateway(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p, idle := g.install("p"), g.installManifest(`{id: "idle", sessionConsumers: [{effectKind: "work", consumeLanes: []}]}`)
	g.end("held", "text")
	held := p.claim()
	upload, poll := g.begin(g.adminToken, "/v1/sessions"), g.begin(idle.token, "/v1/claims")
	polled := make(chan int, 1)
	go func() { polled <- poll(fmt.Sprintf(`{"waitMs": %d}`, api.MaxWaitMs)) }()

	g.signal(syscall.SIGTERM)
	eventually(t, "the gateway takes no more requests", func() bool {
		status, _ := g.request("", "GET", "/readyz", nil)
		return status == http.StatusServiceUnavailable
	})
	if status := upload(`{"sessionId": "late", "entries": [{"role": "user", "text": "just in time"}]}`); status != http.StatusOK {
		t.Errorf("the request under way gave %d", status)
	}
	g.succeed()
	if status := <-polled; status != http.StatusOK && status != http.StatusServiceUnavailable {
		t.Errorf("the long poll gave %d", status)
	}
	if _, _, running := config.FindGateway(g.dir); running {
		t.Error("the gateway is still announced")
	}

	g.restart()
	p.finish(held)
	if text := p.firstText(p.claim()); text != "just in time" {
		t.Errorf("the drained session says %q", text)
	}
}

func TestLogsHoldNoTokenOrTranscriptText(t *testing.T) {
	t.Parallel()
	const words = "confidential-words"
	g := startGateway(t, "--log-level", "trace")
	p, host := g.install("p"), g.token(api.TokenRequest{Role: api.TokenHost})
	g.end("failed", words)
	_, err := p.Ack(t.Context(), p.claim().ClaimID, api.Ack{Kind: api.AckFailed, Error: "cannot parse " + words, Retryable: new(false)})
	check(t, err)
	g.end("worked", words)
	agent := p.startAgent(role("echo"), "--until-idle", "--log-level", "debug")
	if printed := agent.succeed(); !strings.Contains(printed, words) {
		t.Fatalf("the command printed %q", printed)
	}
	for _, token := range []string{host, p.token, host + "x"} {
		g.request(token, "POST", "/v1/sessions", strings.NewReader(`{"sessionId": "bad", "entries": [{"role": "`+words+`", "text": `+words))
	}
	g.terminate()

	for _, log := range []string{g.stdout.String() + g.stderr.String(), agent.stderr.String()} {
		if log == "" {
			t.Error("a log is empty")
		}
		for _, secret := range []string{words, g.adminToken, p.token, host} {
			if strings.Contains(log, secret) {
				t.Errorf("%q is in this log:\n%s", secret, log)
			}
		}
	}
}

func TestTheDataDirectoryIsGuarded(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	for path, want := range map[string]os.FileMode{g.dir: 0o700, filepath.Join(g.dir, "admin.token"): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v and %v, want mode %o", path, info, err, want)
		}
	}
	another := func() *process {
		return start(t, nil, gatewayBinary, "serve", "--data", g.dir, "--listen", "127.0.0.1:0")
	}
	another().refuse("in use by another gateway, at " + g.url)
	g.end("s", "the first one still serves")

	g.terminate()
	check(t, os.WriteFile(filepath.Join(g.dir, "postlude.format"), []byte("999\n"), 0o600))
	another().refuse("newer than this gateway")
}
