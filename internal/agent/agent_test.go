//go:build linux || darwin

package agent_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/internal/agent"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/sdk/command"
)

// bench is a gateway with one plugin, whose claims die at their first failure.
type bench struct {
	*gatewaytest.Gateway
	t      testing.TB
	plugin *sdk.Client
}

func newBench(t testing.TB) *bench {
	gw := gatewaytest.Start(t)
	return &bench{gw, t, gw.Install(`{id: "p", sessionConsumers: [{effectKind: "work", limits: {maxAttempts: 1}}]}`)}
}

func (b *bench) end(id, text string) {
	b.t.Helper()
	if _, err := b.Admin.EndSession(b.t.Context(), api.Session{SessionHeader: api.SessionHeader{SessionID: id}, Entries: []api.Entry{
		{Role: api.RoleUser, Text: text}, {Role: api.RoleAssistant, Kind: api.KindThinking, Text: "hmm"},
	}}); err != nil {
		b.t.Fatal(err)
	}
}

// try runs a shell script, unless opts has a command, until the work is settled.
func (b *bench) try(script string, opts agent.Options) (stdout string, err error) {
	ctx, cancel := context.WithTimeout(b.t.Context(), 2*time.Minute)
	defer cancel()
	var printed bytes.Buffer
	if opts.Command == nil {
		opts.Command = []string{"/bin/sh", "-c", script}
	}
	if opts.Stdout == nil {
		opts.Stdout = &printed
	}
	opts.UntilIdle, opts.Token, opts.StateDir = true, "its-token", filepath.Join(b.t.TempDir(), "state")
	err = agent.Run(ctx, b.plugin, opts)
	return printed.String(), errors.Join(err, ctx.Err())
}

func (b *bench) run(script string, opts agent.Options) string {
	b.t.Helper()
	stdout, err := b.try(script, opts)
	if err != nil {
		b.t.Fatal(err)
	}
	return stdout
}

func (b *bench) claimOn(id string) api.ClaimInfo {
	b.t.Helper()
	info, err := b.Admin.Session(b.t.Context(), id)
	if err != nil {
		b.t.Fatal(err)
	}
	return info.Claims[0]
}

const findTranscript = `claim=$(cat); file=${claim##*'"transcriptPath":"'}; file=${file%%'"'*}; `

func TestTheCommandGetsItsClaimAndAPrivateTranscript(t *testing.T) {
	b := newBench(t)
	for id, c := range map[string]struct {
		text    string
		view    api.View
		entries int
	}{"small": {"hello", "", 1}, "large": {strings.Repeat("x", 2*api.MaxInlineBytes), "", 1}, "full": {"hello", api.ViewFull, 2}} {
		b.end(id, c.text)
		lines := strings.Split(strings.TrimSpace(b.run(findTranscript+`echo "$claim"; ls -ld "${file%/*}" "$file" | cut -c1-10; cat "$file"`, agent.Options{View: c.view})), "\n")
		var claim map[string]any
		if err := json.Unmarshal([]byte(lines[0]), &claim); err != nil || claim["sessionId"] != id || claim["entries"] != nil {
			t.Fatalf("%s: stdin was %.300s", id, lines[0])
		}
		if lines[1] != "drwx------" || lines[2] != "-rw-------" || len(lines) != 3+c.entries || !strings.Contains(lines[3], `"`+c.text+`"`) {
			t.Errorf("%s: the transcript was %.300q", id, lines[1:])
		}
		if _, err := os.Stat(filepath.Dir(claim["transcriptPath"].(string))); !os.IsNotExist(err) {
			t.Errorf("%s: its folder is left: %v", id, err)
		}
	}
}

func TestTheEnvironmentHoldsNoOtherSecret(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{"POSTLUDE_ADMIN_TOKEN", "POSTLUDE_TOKEN", "POSTLUDE_CLUSTER_SECRET", "NATS_PASSWORD"} {
		t.Setenv(name, "not-for-plugins")
	}
	t.Setenv("MODEL_KEY", "kept")
	b.end("s", "text")
	printed := b.run(`env; ls -ld "$POSTLUDE_STATE_DIR"`, agent.Options{})
	for _, want := range []string{
		"POSTLUDE_URL=" + b.URL + "\n", "POSTLUDE_TOKEN=its-token\n", "POSTLUDE_WORKER=1\n", "POSTLUDE_CLAIM_ID=", "MODEL_KEY=kept\n", "\ndrwx------",
	} {
		if !strings.Contains(printed, want) {
			t.Errorf("%q is missing", want)
		}
	}
	if strings.Contains(printed, "not-for-plugins") {
		t.Error("a secret reached the command")
	}
}

func TestOutputOfConcurrentRunsStaysWhole(t *testing.T) {
	b := newBench(t)
	for i := range 4 {
		b.end(fmt.Sprint(i), "text")
	}
	// Each waits in mid-output for all the others, and writes more than is held in memory.
	printed := b.run(`echo $$; : >"$POSTLUDE_STATE_DIR/$$"
		until [ $(ls "$POSTLUDE_STATE_DIR" | wc -l) -eq 4 ]; do sleep 0.01; done
		yes $$ | head -n 99999`, agent.Options{Concurrency: 4})
	lines := strings.Fields(printed)
	if total, pieces := len(lines), len(slices.Compact(lines)); total != 400_000 || pieces != 4 {
		t.Errorf("got %d lines in %d pieces", total, pieces)
	}
}

func TestTheRunLimitIsAFailure(t *testing.T) {
	b := newBench(t)
	b.end("s", "text")
	b.run(`trap 'exit 0' TERM; sleep 600 & wait`, agent.Options{Timeout: 200 * time.Millisecond})
	if claim := b.claimOn("s"); claim.State != api.StateDead || !strings.HasSuffix(claim.LastError, "the run limit has passed (200ms)") {
		t.Errorf("got %+v", claim)
	}
}

func TestTheEndOfStderrIsTheErrorAndStaysOutOfTheLog(t *testing.T) {
	b := newBench(t)
	b.end("s", "text")
	var stderr, log bytes.Buffer
	b.run(`yes noise | head -n 10000 >&2; printf 'broken \377 words\n' >&2; exit 3`,
		agent.Options{Stderr: &stderr, Logger: hclog.New(&hclog.LoggerOptions{Output: &log})})
	if text := b.claimOn("s").LastError; !strings.HasSuffix(text, "noise\nbroken \uFFFD words") || stderr.Len() != 60_015 {
		t.Errorf("the error ends in %q, and %d bytes were passed on", text[max(len(text)-40, 0):], stderr.Len())
	}
	if text := log.String(); !strings.Contains(text, "exit code 3") || strings.Contains(text, "words") {
		t.Errorf("the log says: %s", text)
	}
}

func TestFaultsOfTheAgentUseNoAttempt(t *testing.T) {
	b, dir := newBench(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "crlf"), []byte("#!/bin/sh\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	b.end("s", "text")
	for _, program := range []string{"no-such-program", "./crlf"} {
		_, err := b.try("", agent.Options{Command: []string{program}, Dir: dir})
		if _, ok := errors.AsType[*command.StartError](err); !ok {
			t.Errorf("%s gave %v", program, err)
		}
	}
	if _, err := b.try("echo lost", agent.Options{Stdout: (*os.File)(nil)}); !errors.Is(err, os.ErrInvalid) {
		t.Errorf("a broken stdout gave %v", err)
	}
	if claim := b.claimOn("s"); claim.State != api.StatePending {
		t.Errorf("got %+v", claim)
	}
}

func TestAConflictRunsTheCommandAgainUnseen(t *testing.T) {
	b := newBench(t)
	store, err := sdk.OpenKeyed[int](b.plugin, api.KeyedOptions{Namespace: "n", Retention: api.Retained})
	if err != nil {
		t.Fatal(err)
	}
	stale, err1 := store.Observe(t.Context(), "k")
	err2 := store.Register(t.Context(), "k", 1)
	fresh, err3 := store.Observe(t.Context(), "k")
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	write := func(comparison string) string {
		return `echo '{"writes": [{"store": {"namespace": "n", "retention": "retained"}, "op": "register", "key": "k", "value": 2, "comparison": "` +
			comparison + `"}]}' >"$POSTLUDE_RESULT"`
	}

	b.end("recovers", "text")
	var (
		mu      sync.Mutex
		endings []sdk.Ending
	)
	printed := b.run(`if mkdir "$POSTLUDE_STATE_DIR/ran" 2>&-; then echo first; `+write(stale.Comparison)+`; else echo second; `+write(fresh.Comparison)+`; fi`,
		agent.Options{OnDone: func(r sdk.Report) { mu.Lock(); defer mu.Unlock(); endings = append(endings, r.Ending) }})
	if value, _, _ := store.Lookup(t.Context(), "k"); printed != "second\n" || value != 2 || !cmp.Equal(endings, []sdk.Ending{sdk.Released, sdk.Processed}) {
		t.Errorf("it printed %q, stored %d and ended as %v", printed, value, endings)
	}

	b.end("never learns", "text")
	b.run(write(stale.Comparison), agent.Options{})
	if claim := b.claimOn("never learns"); claim.State != api.StateDead || !strings.Contains(claim.LastError, "repeats a comparison") {
		t.Errorf("got %+v", claim)
	}
}

// BenchmarkClaim measures a claim through a command that does nothing, with its ack on disk.
func BenchmarkClaim(b *testing.B) {
	for _, concurrency := range []int{1, 8} {
		b.Run(fmt.Sprint("concurrency-", concurrency), func(b *testing.B) {
			bench := newBench(b)
			for i := range b.N {
				bench.end(fmt.Sprint(i), strings.Repeat("x", 4096))
			}
			b.ResetTimer()
			bench.run("", agent.Options{Command: []string{"true"}, Concurrency: concurrency})
		})
	}
}
