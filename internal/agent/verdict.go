package agent

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/sdk/command"
)

// The exit codes that mean something, as in sysexits.h.
const (
	exitFailedForGood = 65
	exitDeferred      = 75
)

const defaultDeferral = 5 * time.Second

// failure is a run that failed.
type failure struct {
	text   string // for the ack
	reason string // for the log, so with none of the command's words
}

func (f *failure) Error() string { return f.text }

// mishap is a failure that stderr alone does not explain. The reason comes
// last, since dead letters are grouped by their last line.
func mishap(ran *command.Result, reason string) *failure {
	return &failure{strings.TrimSpace(strings.TrimSpace(ran.Stderr) + "\n" + reason), reason}
}

// verdict turns a run into a handler's result. The result file's kind outranks
// the exit code, except that only a command that exits with 0 has processed its claim.
func verdict(ran *command.Result, resultPath string, interruption error) ([]api.Write, error) {
	switch {
	case ran.Killed || ran.PID == 0:
		// The worker adds the interruption to the text.
		return nil, &failure{mishap(ran, "the command was stopped").text, fmt.Sprint(interruption)}
	case ran.Signal != "":
		return nil, mishap(ran, "the command died of "+ran.Signal)
	}
	ack, err := readResult(resultPath, ran.Code)
	if err != nil {
		return nil, retried(mishap(ran, "$POSTLUDE_RESULT is not a valid ack: "+err.Error()), ran.Code != exitFailedForGood)
	}
	if ack.Kind == "" || ack.Kind == api.AckProcessed {
		ack.Kind = kindOfExit(ran.Code)
	}
	switch ack.Kind {
	case api.AckProcessed:
		return ack.Writes, nil
	case api.AckDeferred:
		delay := cmp.Or(time.Duration(ack.RetryAfterMs)*time.Millisecond, defaultDeferral)
		if ack.Cooldown {
			return nil, sdk.Cooldown(delay)
		}
		return nil, sdk.Defer(delay)
	}
	reason := fmt.Sprintf("the command failed, with exit code %d", ran.Code)
	failed := &failure{cmp.Or(ack.Error, strings.TrimSpace(ran.Stderr), reason), reason}
	return nil, retried(failed, *cmp.Or(ack.Retryable, new(ran.Code != exitFailedForGood)))
}

func kindOfExit(code int) api.AckKind {
	switch code {
	case 0:
		return api.AckProcessed
	case exitDeferred:
		return api.AckDeferred
	}
	return api.AckFailed
}

func retried(failed *failure, retryable bool) error {
	if retryable {
		return failed
	}
	return sdk.Permanent(failed)
}
