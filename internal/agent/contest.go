package agent

import (
	"errors"
	"strings"
	"sync"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// maxRefusals bounds what is remembered of claims that other workers went on to finish.
const maxRefusals = 10_000

var errStaleComparison = errors.New("$POSTLUDE_RESULT repeats a comparison that was refused: observe the entry afresh on each run")

// contests are the runs whose writes have comparisons. One that loses to
// another writer is run again, as if it had not happened, so its output waits
// for the ack.
type contests struct {
	mu      sync.Mutex
	open    map[string]contest // by claim id
	refused map[string]string  // by work id: the comparisons that last lost
}

type contest struct {
	comparisons string
	stdout      *spool
}

func newContests() *contests {
	return &contests{open: map[string]contest{}, refused: map[string]string{}}
}

func comparisonsOf(writes []api.Write) string {
	var all strings.Builder
	for _, write := range writes {
		all.WriteString(write.Comparison)
	}
	return all.String()
}

// enter fails a command that would lose for ever, since losing uses no attempt.
func (c *contests) enter(claim *api.Claim, comparisons string, stdout *spool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[claim.ClaimID] = contest{comparisons, stdout}
	if c.refused[claim.WorkID] == comparisons {
		return errStaleComparison
	}
	return nil
}

// settle prints or drops the output of the claim's run, if that was waiting.
func (c *contests) settle(report sdk.Report) error {
	lost := api.CodeOf(report.Err) == api.CodeConflict
	c.mu.Lock()
	run, waiting := c.open[report.Claim.ClaimID]
	delete(c.open, report.Claim.ClaimID)
	delete(c.refused, report.Claim.WorkID)
	if lost {
		if len(c.refused) >= maxRefusals {
			clear(c.refused)
		}
		c.refused[report.Claim.WorkID] = run.comparisons
	}
	c.mu.Unlock()

	switch {
	case !waiting:
	case lost:
		run.stdout.discard()
	default:
		return run.stdout.print()
	}
	return nil
}
