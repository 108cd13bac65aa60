//go:build linux || darwin

package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// commandInput is what a plugin's command gets on stdin.
type commandInput struct {
	api.Claim
	TranscriptPath string `json:"transcriptPath"`
}

// onClaim makes a role of a plugin's command.
func onClaim(command func(input commandInput) error) func([]string) error {
	return func([]string) error {
		var input commandInput
		if err := json.UnmarshalRead(os.Stdin, &input); err != nil {
			return err
		}
		return command(input)
	}
}

func init() {
	roles["echo"] = onClaim(func(input commandInput) error {
		transcript, err := os.ReadFile(input.TranscriptPath)
		fmt.Print(string(transcript))
		return err
	})
	roles["getenv"] = func(args []string) error {
		_, err := fmt.Print(os.Getenv(args[0]))
		return err
	}
	roles["crash"] = func([]string) error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) }
	roles["sleep"] = func([]string) error {
		time.Sleep(2 * patience)
		return nil
	}
	// hold starts a child, says so on stderr, and never finishes.
	roles["hold"] = onClaim(func(input commandInput) error {
		child := exec.Command(os.Args[0], roleFlag, "sleep")
		if err := child.Start(); err != nil {
			return err
		}
		note, err := json.Marshal(holder{input, []int{os.Getpid(), child.Process.Pid}})
		fmt.Fprintf(os.Stderr, "%s%s\n", holdingMark, note)
		return errors.Join(err, child.Wait())
	})
}

const holdingMark = "holding "

// holder is a running command of the role "hold".
type holder struct {
	commandInput
	PIDs []int
}

// awaitHolder waits until the process that runs the role "hold" has a claim.
func awaitHolder(runner *process) (h holder) {
	runner.t.Helper()
	eventually(runner.t, "the command holds a claim", func() bool {
		_, rest, _ := strings.Cut(runner.stderr.String(), holdingMark)
		note, _, whole := strings.Cut(rest, "\n")
		return whole && json.Unmarshal([]byte(note), &h) == nil
	})
	return h
}

// awaitGone waits until neither its processes nor its folder exist.
func (h holder) awaitGone(t testing.TB) {
	t.Helper()
	for _, pid := range h.PIDs {
		eventually(t, "the command and its child are gone", func() bool { return syscall.Kill(pid, 0) != nil })
	}
	eventually(t, "the transcript's folder is gone", func() bool {
		_, err := os.Stat(filepath.Dir(h.TranscriptPath))
		return errors.Is(err, fs.ErrNotExist)
	})
}
