//go:build linux || darwin

package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/internal/hosttest"
	"github.com/postlude-dev/postlude/sdk"
)

func TestMain(m *testing.M) { hosttest.Main(m) }

func TestCommandLine(t *testing.T) {
	gw := gatewaytest.Start(t)
	plugin := gw.Install(`{id: "p", sessionConsumers: [{effectKind: "work"}]}`)
	if _, err := gw.Admin.EndSession(t.Context(), api.Session{
		SessionHeader: api.SessionHeader{SessionID: "s"}, Entries: []api.Entry{{Role: api.RoleUser, Text: "hello"}},
	}); err != nil {
		t.Fatal(err)
	}
	for key, options := range map[string]api.KeyedOptions{
		"kept": {Namespace: "n", Retention: api.Retained}, "recent": {Namespace: "n", MaxEntries: new(int64(5))},
	} {
		store, err := sdk.OpenKeyed[[]int](plugin, options)
		if err == nil {
			err = store.Register(t.Context(), key, []int{1, 2})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	env := map[string]string{
		"POSTLUDE_URL":        gw.URL,
		"POSTLUDE_TOKEN":      gw.Token(api.TokenRequest{Role: api.TokenPlugin, Plugin: "p"}) + "\r\n",
		"POSTLUDE_UNTIL_IDLE": "true",
		"POSTLUDE_STATE_DIR":  t.TempDir(),
	}

	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"--version", 0, "consumer-agent "},
		{"run --help", 0, "$POSTLUDE_CONCURRENCY"},
		{"run", exitUsage, "<cmd>"},
		{"run --view short -- true", exitUsage, "--view"},
		{"run --concurrency 0 -- true", exitUsage, "--concurrency"},
		{"run --token= -- true", exitFailed, "POSTLUDE_TOKEN"},
		{"run --token wrong -- true", exitFailed, "token"},
		{"run --token " + gw.AdminToken + " -- true", exitFailed, "plugin"},
		{"run --effect-kind other -- true", exitFailed, "effect"},
		{"run -- no-such-program", exitFailed, `cannot start "no-such-program"`},
		{"run --dir nowhere -- true", exitFailed, "not a folder"},
		{"run -- printf %s| --help a,b -- $HOME", 0, "--help|a,b|--|$HOME|"},
		{"state get n kept", 0, "[1,2]\n"},
		{"state get n recent", exitMissing, ""},
		{"state get n recent --max-entries 5", 0, "[1,2]\n"},
		{"state observe n kept", 0, `{"value":[1,2],"comparison":"`},
		{"state observe n absent", 0, `{"comparison":"`},
		{"state list n", 0, `{"key":"kept","value":[1,2],"createdAt":`},
		{"state count n", 0, "1\n"},
		{"state count a/b", exitFailed, "namespace"},
	} {
		var stdout, stderr bytes.Buffer
		code := run(t.Context(), strings.Fields(c.line), process{&stdout, &stderr, func(name string) string { return env[name] }})
		said := stdout.String()
		if code != 0 {
			said = stderr.String()
		}
		if code != c.code || !strings.Contains(said, c.says) {
			t.Errorf("%s: got %d with %q and %q, want %d with %q", c.line, code, &stdout, &stderr, c.code, c.says)
		}
	}
}
