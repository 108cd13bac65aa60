package sdk

import (
	"errors"
	"fmt"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// The causes with which a handler's context is cancelled.
var (
	ErrLeaseLost = errors.New("the lease is lost")
	ErrRunLimit  = errors.New("the run limit has passed")
	ErrShutdown  = errors.New("the worker is stopping")
)

// Permanent marks a handler's error as one that no retry can cure, so that
// the claim goes straight to the dead letters. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanent{err}
}

// Defer, as a handler's result, has the claim come back after a delay. No attempt is used.
func Defer(delay time.Duration) error { return &deferral{delay: delay} }

// Cooldown is Defer for the whole consumer: none of its claims is leased, to
// any worker, until the delay has passed. It suits a provider's 429.
func Cooldown(delay time.Duration) error { return &deferral{delay: delay, cooldown: true} }

type permanent struct{ error }

func (p *permanent) Unwrap() error { return p.error }

type deferral struct {
	delay    time.Duration
	cooldown bool
}

func (d *deferral) Error() string { return fmt.Sprintf("deferred for %v", d.delay) }

// Ending is how a worker's hold on a claim ended.
type Ending string

// The endings.
const (
	Processed Ending = "processed"
	Failed    Ending = "failed"
	Deferred  Ending = "deferred"
	Released  Ending = "released" // given back at shutdown or after a conflict, with no attempt used
	Lost      Ending = "lost"     // the lease was lost, or no ack was confirmed
)

// Report says what happened to one claim.
type Report struct {
	Claim    *api.Claim
	Ending   Ending
	State    api.ClaimState // what the ack left it in, such as dead after a last failure; empty if lost
	Err      error          // why it was not processed
	Duration time.Duration  // of the handler
}

// verdict is an ack to send, and its meaning.
type verdict struct {
	ending Ending
	ack    api.Ack
	err    error
}

// judge weighs a handler's result against what interrupted it, if anything did.
func judge(job *Job, result, interruption error) verdict {
	if result == nil {
		// Even after a lost lease: a late ack counts if nobody has leased the claim since.
		return verdict{ending: Processed, ack: api.Ack{Kind: api.AckProcessed, Writes: job.staged()}}
	}
	if d, ok := errors.AsType[*deferral](result); ok {
		return verdict{Deferred, api.Ack{Kind: api.AckDeferred, RetryAfterMs: milliseconds(d.delay), Cooldown: d.cooldown}, result}
	}
	switch {
	case errors.Is(interruption, ErrLeaseLost):
		return verdict{ending: Lost, err: interruption}
	case errors.Is(interruption, ErrShutdown):
		return release(interruption)
	case errors.Is(interruption, ErrRunLimit):
		// Dead letters are grouped by an error's last line.
		return failure(fmt.Errorf("%w\n%w", result, interruption), true)
	}
	_, final := errors.AsType[*permanent](result)
	return failure(result, !final)
}

// judgeRefusal decides what follows when the gateway refuses an ack's writes,
// which leaves the lease standing.
func judgeRefusal(refusal error) verdict {
	if api.CodeOf(refusal) == api.CodeConflict {
		return release(refusal)
	}
	return failure(fmt.Errorf("the handler's writes were refused: %w", refusal), true)
}

func release(reason error) verdict { return verdict{Released, api.Ack{Kind: api.AckDeferred}, reason} }

func failure(err error, retryable bool) verdict {
	text := fmt.Sprint(err) // which survives a nil pointer's Error method
	text = text[max(len(text)-api.MaxErrorBytes, 0):]
	return verdict{Failed, api.Ack{Kind: api.AckFailed, Error: text, Retryable: &retryable}, err}
}
