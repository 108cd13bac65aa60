package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// asGateway makes the test binary act as the program.
const asGateway = "TEST_AS_GATEWAY"

func TestMain(m *testing.M) {
	if os.Getenv(asGateway) != "" {
		main()
	}
	os.Exit(m.Run())
}

// machine is a folder with one session, and a plugin that works until the file "go" appears.
type machine struct {
	t   *testing.T
	dir string
}

func newMachine(t *testing.T) machine {
	t.Parallel()
	m := machine{t, t.TempDir()}
	m.write("session.json", `{"sessionId": "a", "entries": [{"role": "user", "text": "hi"}]}`)
	m.write("openclaw.plugin.json", `{id: "p", sessionConsumers: [{effectKind: "work"}],
		worker: {command: ["sh", "-c", "touch begun; until [ -e go ]; do sleep 0.02; done; cat"]}}`)
	return m
}

func (m machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m machine) write(name, text string) {
	m.check(os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600))
}

func (m machine) await(name, text string) {
	m.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if content, err := os.ReadFile(filepath.Join(m.dir, name)); err == nil && strings.Contains(string(content), text) {
			return
		}
	}
	m.t.Fatalf("%s never held %q", name, text)
}

func (m machine) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	m.check(err)
	ctx, cancel := context.WithTimeout(m.t.Context(), 2*time.Minute)
	m.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir = m.dir
	cmd.Env = []string{asGateway + "=1", "PATH=" + os.Getenv("PATH"), "POSTLUDE_DATA=data", "POSTLUDE_LISTEN=127.0.0.1:0", "POSTLUDE_PLUGIN=.",
		"XDG_STATE_HOME=" + m.dir}
	return cmd
}

func (m machine) expect(want string, times int, args ...string) {
	m.t.Helper()
	output, err := m.command(args...).CombinedOutput()
	if err != nil || strings.Count(string(output), want) != times {
		m.t.Fatalf("gateway %q: error %v, want %q %d times in:\n%s", args, err, want, times, output)
	}
}

// serveBusy starts a gateway, and returns once its plugin is at work.
func (m machine) serveBusy(args ...string) *exec.Cmd {
	cmd := m.serve(args...)
	m.expect("1 new", 1, "import", "session.json")
	m.await("begun", "")
	return cmd
}

func (m machine) serve(args ...string) *exec.Cmd {
	log, err := os.Create(filepath.Join(m.dir, "log"))
	m.check(err)
	defer log.Close()
	cmd := m.command(append([]string{"serve"}, args...)...)
	cmd.Stderr = log
	m.check(cmd.Start())
	m.t.Cleanup(func() { _ = cmd.Wait() })
	m.await("log", "serving")
	return cmd
}

func TestSIGTERMStopsWorkersBeforeTheGateway(t *testing.T) {
	m := newMachine(t)
	serving := m.serveBusy("--grace", "1h")
	m.check(serving.Process.Signal(syscall.SIGTERM))
	m.await("log", "stopping")
	m.write("go", "")
	m.check(serving.Wait())

	m.serve()
	m.expect("p:work: processed", 1, "session", "show", "a")
	m.expect("processed after", 1, "session", "show", "a")
}

func TestASecondSignalExitsAtOnceAndTokensDoNotPileUp(t *testing.T) {
	m := newMachine(t)
	serving := m.serveBusy("--grace", "1h")
	m.check(serving.Process.Signal(syscall.SIGTERM))
	m.await("log", "stopping")
	m.check(serving.Process.Signal(syscall.SIGTERM))
	if err := serving.Wait(); fmt.Sprint(err) != "signal: terminated" {
		t.Fatalf("serve ended with %v", err)
	}

	m.write("openclaw.plugin.json", `{id: "p", sessionConsumers: [{effectKind: "work"}]}`)
	m.serve()
	m.expect("workers of gateway serve", 0, "token", "list")
}

func TestAClosedStdoutCostsNoAttempt(t *testing.T) {
	m := newMachine(t)
	m.write("go", "")
	reader, writer, err := os.Pipe()
	m.check(err)
	defer writer.Close()
	m.check(reader.Close())
	cmd := m.command("run", "session.json")
	cmd.Stdout = writer
	if exit, ok := errors.AsType[*exec.ExitError](cmd.Run()); !ok || exit.ExitCode() != 141 {
		t.Fatalf("run ended with %v", exit)
	}
	m.expect(`"attemptCount":1,`, 1, "run", "session.json")
}
