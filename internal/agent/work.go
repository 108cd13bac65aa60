package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/sdk/command"
)

const (
	killGrace     = 2 * time.Second
	downloadTries = 3

	// The files in a claim's folder.
	transcriptFile = "transcript.jsonl"
	resultFile     = "result.json"
)

// input is the command's stdin.
type input struct {
	api.Claim
	TranscriptPath string `json:"transcriptPath"`
}

// work runs the command on one claim, in a folder that goes before the ack is sent.
func (a *agent) work(ctx context.Context, job *sdk.Job) error {
	stateDir, err := makeStateDir(a.StateDir, job.ConsumerID)
	if err != nil {
		return a.giveBack(err)
	}
	folder, remove, err := command.TempDir("postlude-")
	if err != nil {
		return a.giveBack(fmt.Errorf("create a folder for the transcript: %w", err))
	}
	defer func() {
		if err := remove(); err != nil {
			a.Logger.Warn("cannot remove a claim's folder", "error", err)
		}
	}()
	if err := saveTranscript(ctx, job, filepath.Join(folder, transcriptFile)); err != nil {
		return err
	}

	stdout := &spool{to: a.Stdout, dir: folder}
	ran, err := a.runCommand(ctx, job.Claim, folder, stateDir, stdout)
	if err != nil {
		stdout.discard()
		if _, unstarted := errors.AsType[*command.StartError](err); unstarted {
			return a.giveBack(err)
		}
		return err
	}
	writes, result := verdict(ran, filepath.Join(folder, resultFile), context.Cause(ctx))
	job.Write(writes...)
	if comparisons := comparisonsOf(writes); comparisons != "" {
		return a.contests.enter(&job.Claim, comparisons, stdout)
	}
	if err := stdout.print(); err != nil {
		return a.giveBack(err)
	}
	return result
}

// runCommand runs the command once, on the transcript that is in the folder.
func (a *agent) runCommand(ctx context.Context, claim api.Claim, folder, stateDir string, stdout io.Writer) (*command.Result, error) {
	stdin, err := json.Marshal(input{claim, filepath.Join(folder, transcriptFile)}, api.Lenient)
	if err != nil {
		return nil, err
	}
	defer a.leaveFootprint(stateDir)()
	return command.Run(ctx, a.Command, command.Options{
		Dir: a.Dir, Input: append(stdin, '\n'), KillGrace: killGrace,
		Stdout: stdout, Stderr: sharedStderr{a.Stderr}, MaxOutputBytes: api.MaxErrorBytes,
		Env: append(slices.Clip(a.env),
			"POSTLUDE_STATE_DIR="+stateDir, "POSTLUDE_CLAIM_ID="+claim.ClaimID, "POSTLUDE_RESULT="+filepath.Join(folder, resultFile)),
	})
}

// shortages pass by themselves.
var shortages = []syscall.Errno{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ETXTBSY}

// giveBack returns a claim that is not to blame for err, and stops the agent if waiting will not help.
func (a *agent) giveBack(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && slices.Contains(shortages, errno) {
		a.Logger.Warn("cannot run the command just now", "error", err)
		return sdk.Defer(defaultDeferral)
	}
	a.stop(halt{err})
	return sdk.Defer(0)
}

// saveTranscript starts again if the stream breaks off, so that a gateway's restart costs no attempt.
func saveTranscript(ctx context.Context, job *sdk.Job, path string) (err error) {
	for range downloadTries {
		var transcript io.ReadCloser
		transcript, err = job.OpenTranscript(ctx)
		if code := api.CodeOf(err); code == api.CodeUnavailable || code == api.CodeOutcomeUnknown {
			return sdk.Defer(0)
		} else if err != nil {
			break
		}
		if err = errors.Join(writePrivate(path, transcript), transcript.Close()); err == nil {
			return nil
		}
	}
	return fmt.Errorf("save the transcript: %w", err)
}

func writePrivate(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// leaveFootprint notes that a command runs until end, so that a scan can tell the sessions that it starts.
func (a *agent) leaveFootprint(stateDir string) (end func()) {
	begun := a.trail.Begin(stateDir, a.Timeout+killGrace)
	return func() {
		if err := errors.Join(begun, a.trail.End()); err != nil {
			a.trailWarn.Do(func() {
				a.Logger.Warn("cannot note that a command ran, so sessions that it starts may be sent back to it", "error", err)
			})
		}
	}
}
