//go:build linux || darwin

package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/internal/agent"
	"github.com/postlude-dev/postlude/sdk"
)

func TestExitCodeAndResultFile(t *testing.T) {
	const (
		write   = `"writes": [{"store": {"namespace": "n", "retention": "retained"}, "op": "register", "key": "k", "value": "é"}]`
		invalid = "$POSTLUDE_RESULT is not a valid ack"
	)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("{" + write + "}\r\n")
	type outcome struct {
		last     string // the attempt's result
		dead     bool
		error    string // a part of it
		delay    time.Duration
		cooldown bool
		wrote    bool
	}
	gw := gatewaytest.Start(t)
	gw.Configure(`{"claims": {"retryBaseMs": 600000}}`)
	for name, c := range map[string]struct {
		script, result string
		want           outcome
	}{
		"0":                    {"exit 0", "", outcome{last: "processed"}},
		"75":                   {"exit 75", "", outcome{last: "deferred", delay: 5 * time.Second}},
		"65":                   {"echo bad data >&2; exit 65", "", outcome{last: "failed", dead: true, error: "bad data"}},
		"silent failure":       {"exit 9", "", outcome{last: "failed", error: "exit code 9"}},
		"signal":               {"kill -9 $$", "{" + write + "}", outcome{last: "failed", error: "SIGKILL"}},
		"blank":                {"exit 0", "\r\n", outcome{last: "processed"}},
		"writes":               {"exit 0", `{"kind": "processed", ` + write + "}", outcome{last: "processed", wrote: true}},
		"BOM and CRLF":         {"exit 0", "\ufeff{\r\n" + write + "}\r\n\r\n", outcome{last: "processed", wrote: true}},
		"UTF-16":               {"exit 0", utf16, outcome{last: "processed", wrote: true}},
		"other letter case":    {"exit 0", `{"Kind": "Deferred", "RetryAfterMS": 60000}`, outcome{last: "deferred", delay: time.Minute}},
		"processed but failed": {"exit 1", `{"kind": "processed", ` + write + "}", outcome{last: "failed", error: "exit code 1"}},
		"75 with a delay":      {"exit 75", `{"retryAfterMs": 60000}`, outcome{last: "deferred", delay: time.Minute}},
		"cooldown":             {"exit 1", `{"kind": "deferred", "retryAfterMs": 60000, "cooldown": true}`, outcome{last: "deferred", delay: time.Minute, cooldown: true}},
		"failed by the file":   {"exit 0", `{"kind": "failed", "error": "mine", "retryable": false}`, outcome{last: "failed", dead: true, error: "mine"}},
		"not JSON":             {"exit 0", `{"kind": `, outcome{last: "failed", error: invalid}},
		"misspelt member":      {"exit 0", `{"write": []}`, outcome{last: "failed", error: `"write"`}},
		"unknown kind":         {"exit 0", `{"kind": "done"}`, outcome{last: "failed", error: `"done"`}},
		"writes that cannot":   {"exit 0", `{"kind": "deferred", ` + write + "}", outcome{last: "failed", error: invalid}},
		"error without a kind": {"exit 0", `{"error": "it broke"}`, outcome{last: "failed", error: invalid}},
		"delay without a kind": {"exit 0", `{"retryAfterMs": 60000}`, outcome{last: "failed", error: invalid}},
		"refused writes":       {"exit 0", `{"writes": [{"store": {"namespace": "n"}, "op": "delete", "key": "k"}]}`, outcome{last: "failed", error: "maxEntries"}},
		"too large":            {`head -c 17000000 /dev/zero >"$POSTLUDE_RESULT"`, "", outcome{last: "failed", error: "at most"}},
		"not a file":           {`mkfifo "$POSTLUDE_RESULT"`, "", outcome{last: "failed", error: "regular file"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := &bench{gw, t, gw.Install(`{id: "` + name + `", sessionConsumers: [{effectKind: "work"}]}`)}
			defer gw.Admin.RemovePlugin(t.Context(), name, api.RemoveOptions{Force: true}) //nolint:errcheck // the next case would fail
			b.end(name, "text")
			dir := t.TempDir()
			if c.result != "" {
				c.script = `cp result "$POSTLUDE_RESULT"; ` + c.script
				if err := os.WriteFile(filepath.Join(dir, "result"), []byte(c.result), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			if err := agent.Run(ctx, b.plugin, agent.Options{
				Command: []string{"/bin/sh", "-c", c.script}, Dir: dir, StateDir: dir, OnDone: func(sdk.Report) { stop() },
			}); err != nil {
				t.Fatal(err)
			}

			claim := b.claimOn(name)
			attempt := claim.Attempts[0]
			got := outcome{last: attempt.Result, dead: claim.State == api.StateDead, error: attempt.Error}
			if c.want.error != "" && strings.Contains(got.error, c.want.error) {
				got.error = c.want.error
			}
			if got.last == "deferred" {
				got.delay = time.Duration(claim.NotBefore-attempt.EndedAt) * time.Millisecond
			}
			consumer, _ := gw.Admin.Consumer(t.Context(), claim.ConsumerID)
			store, _ := sdk.OpenKeyed[string](b.plugin, api.KeyedOptions{Namespace: "n", Retention: api.Retained})
			value, _, err := store.Lookup(t.Context(), "k")
			if got.cooldown, got.wrote = consumer.CooldownUntil > 0, value == "é"; got != c.want || err != nil {
				t.Errorf("got %+v and %v, want %+v", got, err, c.want)
			}
		})
	}
}
