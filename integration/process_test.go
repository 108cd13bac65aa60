//go:build linux || darwin

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// process is a program that a test started. It is killed when the test ends.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// start runs argv from the repository's root, with env added to the environment.
func start(t testing.TB, env []string, argv ...string) *process {
	t.Helper()
	check(t, noteSources())
	p := &process{t: t, cmd: exec.Command(argv[0], argv[1:]...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = "..", append(os.Environ(), env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.WaitDelay = patience
	check(t, p.cmd.Start())
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // wait reports the exit code
	}()
	t.Cleanup(func() {
		p.kill()
		if log := p.stderr.String(); t.Failed() && log != "" {
			t.Logf("stderr of %s:\n%s", filepath.Base(argv[0]), log[max(0, len(log)-4000):])
		}
	})
	return p
}

// wait returns the exit code, which is -1 after a fatal signal.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%v did not end", p.cmd.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

// succeed waits for exit code 0 and returns stdout.
func (p *process) succeed() string {
	p.t.Helper()
	if code := p.wait(); code != 0 {
		p.t.Fatalf("%v exited with %d", p.cmd.Args, code)
	}
	return p.stdout.String()
}

// refuse waits for a failing exit whose message holds the words.
func (p *process) refuse(words string) {
	p.t.Helper()
	if code, said := p.wait(), p.stderr.String(); code <= 0 || !strings.Contains(said, words) || strings.Contains(said, "goroutine ") {
		p.t.Errorf("%v exited with %d, want a failure that says %q", p.cmd.Args, code, words)
	}
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// signal does nothing to a process that has ended.
func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// kill is kill -9.
func (p *process) kill() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wait()
}

// terminate sends SIGTERM and expects a clean exit.
func (p *process) terminate() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.succeed()
}

// output is a stream that can be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
