//go:build linux || darwin

package command_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postlude-dev/postlude/sdk/command"
)

func sh(script string) []string { return []string{"/bin/sh", "-c", script} }

func mustRun(ctx context.Context, t testing.TB, argv []string, opts command.Options) *command.Result {
	t.Helper()
	result, err := command.Run(ctx, argv, opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func checkResult(t *testing.T, got *command.Result, want command.Result) {
	t.Helper()
	if diff := cmp.Diff(want, *got, cmpopts.IgnoreFields(want, "PID")); diff != "" {
		t.Error(diff)
	}
}

// onOutput calls a function for each write.
type onOutput func()

func (f onOutput) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestResults(t *testing.T) {
	const soon = 50 * time.Millisecond
	for name, c := range map[string]struct {
		argv []string
		opts command.Options
		want command.Result
	}{
		"exit": {sh("cat; echo oops >&2; exit 3"), command.Options{Input: []byte("in")},
			command.Result{Code: 3, Stdout: "in", Stderr: "oops\n", Termination: command.Exited}},
		"no shell": {[]string{"printf", "%s|", "$HOME; *", "\xff"}, command.Options{},
			command.Result{Stdout: "$HOME; *|\xff|", Termination: command.Exited}},
		"environment": {[]string{"env"}, command.Options{Env: []string{"A=1", "b.c=2", "A=3"}},
			command.Result{Stdout: "b.c=2\nA=3\n", Termination: command.Exited}},
		"input that is never read": {[]string{"true"}, command.Options{Input: make([]byte, 4<<20)},
			command.Result{Termination: command.Exited}},
		"much input and output": {[]string{"cat"}, command.Options{Input: append(make([]byte, 4<<20), "éend"...), MaxOutputBytes: 4},
			command.Result{Stdout: "end", StdoutTruncatedBytes: 4<<20 + 2, Termination: command.Exited}},
		"death by a signal": {sh("kill -USR1 $$"), command.Options{},
			command.Result{Code: command.CodeNone, Signal: "SIGUSR1", Termination: command.Signaled}},
		"timeout": {[]string{"sleep", "600"}, command.Options{Timeout: soon, KillGrace: time.Minute},
			command.Result{Code: 124, Signal: "SIGTERM", Killed: true, Termination: command.TimedOut}},
		"silence": {[]string{"sleep", "600"}, command.Options{NoOutputTimeout: soon, KillGrace: time.Minute},
			command.Result{Code: 124, Signal: "SIGTERM", Killed: true, Termination: command.NoOutputTimeout}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkResult(t, mustRun(t.Context(), t, c.argv, c.opts), c.want)
		})
	}
}

func TestTimeoutKeepsOnlyAFailingCode(t *testing.T) {
	for code, want := range map[string]int{"0": command.CodeTimeout, "7": 7} {
		// On a busy machine the limit can pass before the trap is set.
		for limit := 100 * time.Millisecond; ; limit *= 2 {
			got := mustRun(t.Context(), t, sh("trap 'exit "+code+"' TERM; sleep 600 & wait"),
				command.Options{Timeout: limit, KillGrace: 10 * time.Second})
			if got.Signal == "" || limit > 10*time.Second {
				checkResult(t, got, command.Result{Code: want, Killed: true, Termination: command.TimedOut})
				break
			}
		}
	}
}

func TestOutputRestartsTheSilenceLimit(t *testing.T) {
	t.Parallel()
	got := mustRun(t.Context(), t, sh("while :; do echo >&2; sleep 0.05; done"),
		command.Options{NoOutputTimeout: 2 * time.Second, Timeout: 2500 * time.Millisecond})
	if got.Termination != command.TimedOut {
		t.Errorf("it ended by %s", got.Termination)
	}
}

func TestCancelKillsWhatIgnoresSIGTERM(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	got := mustRun(ctx, t, sh("trap '' TERM; echo ready; sleep 600"), command.Options{Stdout: onOutput(cancel)})
	checkResult(t, got, command.Result{Code: command.CodeNone, Signal: "SIGKILL", Killed: true, Termination: command.Signaled, Stdout: "ready\n"})

	if got = mustRun(ctx, t, sh("echo started"), command.Options{}); got.PID != 0 {
		t.Error("a cancelled call started the command")
	}
	checkResult(t, got, command.Result{Code: command.CodeNone, Termination: command.Signaled})
}

func TestWritersGetEverything(t *testing.T) {
	var both bytes.Buffer
	got := mustRun(t.Context(), t, sh("cat; echo e >&2"),
		command.Options{Input: make([]byte, 1<<20), Stdout: &both, Stderr: &both, MaxOutputBytes: -1})
	checkResult(t, got, command.Result{StdoutTruncatedBytes: 1 << 20, StderrTruncatedBytes: 2, Termination: command.Exited})
	if both.Len() != 1<<20+2 {
		t.Errorf("the writer got %d bytes", both.Len())
	}
}

func TestAFailingWriterIsReportedWithTheResult(t *testing.T) {
	got, err := command.Run(t.Context(), sh("echo out"), command.Options{Stdout: (*os.File)(nil)})
	if !errors.Is(err, os.ErrInvalid) || got.Stdout != "out\n" {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestRelativeProgramsAreFoundInDir(t *testing.T) {
	dir := t.TempDir()
	script(t, dir, "where", "#!/bin/sh\nls\n")
	if got := mustRun(t.Context(), t, []string{"./where"}, command.Options{Dir: dir}); got.Stdout != "where\n" {
		t.Errorf("it listed %q", got.Stdout)
	}
}

func script(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestFailingToStartIsAnError(t *testing.T) {
	dir := t.TempDir()
	script(t, dir, "crlf", "#!/bin/sh\r\ntrue\r\n")
	script(t, dir, "bom", "\ufeff#!/bin/sh\ntrue\n")
	for program, want := range map[string]string{
		"": "names no program", "no-such-program": "not found", "./missing": "no such file",
		"./crlf": "CRLF", "./bom": "byte order mark", dir: "is a directory",
	} {
		_, err := command.Run(t.Context(), []string{program}, command.Options{Dir: dir})
		if _, ok := errors.AsType[*command.StartError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want a StartError with %q", program, err, want)
		}
	}
}

func TestConcurrentRunsKeepTheirOwnOutput(t *testing.T) {
	var runs sync.WaitGroup
	for i := range 100 {
		runs.Go(func() {
			input := strings.Repeat("x", i)
			if got, err := command.Run(t.Context(), []string{"cat"}, command.Options{Input: []byte(input)}); err != nil || got.Stdout != input {
				t.Errorf("run %d gave %+v and %v", i, got, err)
			}
		})
	}
	runs.Wait()
}

func BenchmarkRun(b *testing.B) {
	b.Run("guarded", func(b *testing.B) {
		for b.Loop() {
			mustRun(b.Context(), b, []string{"true"}, command.Options{})
		}
	})
	b.Run("os-exec", func(b *testing.B) {
		for b.Loop() {
			if _, err := exec.Command("true").Output(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
