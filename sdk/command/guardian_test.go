//go:build linux || darwin

package command_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/postlude-dev/postlude/sdk/command"
)

func TestMain(m *testing.M) {
	if script := os.Getenv("COMMAND_TEST_SCRIPT"); script != "" {
		callForEver(script)
	}
	goleak.VerifyTestMain(m)
}

// callForEver is a caller that is always starting commands, until it is killed.
func callForEver(script string) {
	for range 20 {
		dir, _, err := command.TempDir("test-")
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			log.Fatal(command.Run(context.Background(), sh(script), command.Options{Dir: dir, Stdout: os.Stdout, KillGrace: time.Hour}))
		}()
	}
	time.Sleep(time.Minute)
	os.Exit(1)
}

func checkGone(t *testing.T, pids string) {
	t.Helper()
	for word := range strings.FieldsSeq(pids) {
		pid, err := strconv.Atoi(word)
		if err != nil {
			t.Fatal(err)
		}
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d is still there", pid)
		}
	}
}

func TestNoChildSurvivesAFinishedRun(t *testing.T) {
	got := mustRun(t.Context(), t, sh("sleep 600 & echo $!; trap '' TERM; sleep 600 & echo $!"), command.Options{})
	if got.Code != 0 || got.Killed || len(strings.Fields(got.Stdout)) != 2 {
		t.Fatalf("got %+v", got)
	}
	checkGone(t, got.Stdout)
}

func TestAChildThatLeavesTheGroupIsEndedWithTheLastRun(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil || runtime.GOOS != "linux" {
		t.Skip("needs Linux and setsid")
	}
	ctx, cancel := context.WithCancel(t.Context())
	var stray *command.Result
	mustRun(ctx, t, sh("echo ready; exec sleep 600"), command.Options{Stdout: onOutput(func() {
		defer cancel()
		// This returns although the stray, which lives on for now, holds stderr.
		stray, _ = command.Run(ctx, sh(`echo $(setsid sh -c 'echo $$; exec sleep 600 >&2' &)`), command.Options{})
	})})
	if stray == nil || strings.TrimSpace(stray.Stdout) == "" {
		t.Fatalf("got %+v", stray)
	}
	checkGone(t, stray.Stdout)
}

// The kill comes as the first command speaks, while the others are being started.
func TestNothingSurvivesTheCaller(t *testing.T) {
	for name, kill := range map[string]func(pid int) error{
		"kill -9":              func(pid int) error { return syscall.Kill(pid, syscall.SIGKILL) },
		"kill -9 of its group": func(pid int) error { return syscall.Kill(-pid, syscall.SIGKILL) },
		"Ctrl-C":               func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) {
			temp, witness := t.TempDir(), filepath.Join(t.TempDir(), "witness")
			if err := syscall.Mkfifo(witness, 0o600); err != nil {
				t.Fatal(err)
			}
			caller := exec.Command(os.Args[0])
			caller.Env = append(os.Environ(), "TMPDIR="+temp, "WITNESS="+witness,
				`COMMAND_TEST_SCRIPT=exec 3>"$WITNESS"; trap '' TERM PIPE; : >file; sleep 600 & echo ready; wait`)
			caller.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			out, _ := caller.StdoutPipe()
			if err := caller.Start(); err != nil {
				t.Fatal(err)
			}
			// Every command and its child hold this open, so it ends when all are dead.
			held, err := os.Open(witness)
			if err != nil {
				t.Fatal(err)
			}
			defer held.Close()
			if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			if err := kill(caller.Process.Pid); err != nil {
				t.Fatal(err)
			}
			_ = caller.Wait()
			_ = held.SetReadDeadline(time.Now().Add(time.Minute)) // macOS has none for a FIFO
			if _, err := io.ReadAll(held); err != nil {
				t.Errorf("a process survived: %v", err)
			}
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
				if left, _ := os.ReadDir(temp); len(left) == 0 {
					break
				} else if time.Now().After(deadline) {
					t.Fatalf("left behind: %v", left)
				}
			}
		})
	}
}

func TestAKilledGuardianCostsOnlyItsRuns(t *testing.T) {
	if _, err := command.Run(t.Context(), sh("kill -9 $PPID; sleep 600"), command.Options{}); err == nil {
		t.Error("the run reported nothing")
	}
	// The dying guardian's socket may outlast its pipes by a moment.
	for deadline := time.Now().Add(time.Minute); ; {
		if _, err := command.Run(t.Context(), []string{"true"}, command.Options{}); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestTempDirIsPrivateUntilRemoved(t *testing.T) {
	dir, remove, err := command.TempDir("test-")
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v and %v", info, err)
	}
	if err := remove(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after removal: %v", err)
	}
}
