package sdk

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/postlude-dev/postlude/api"
)

const (
	firstPause = 25 * time.Millisecond
	maxPause   = time.Second
)

// retry runs rounds of attempts, with pauses between them, until one
// succeeds, fails for good, or they have been failing for the client's budget.
func (c *Client) retry(ctx context.Context, repeatable bool, attempt func(gateway int) error) error {
	var (
		pause  backoff
		giveUp time.Time
		failed error
	)
	for {
		err := c.round(ctx, repeatable, attempt)
		if !retryable(err, repeatable) {
			return err
		}
		if failed = graver(failed, err); giveUp.IsZero() {
			giveUp = time.Now().Add(c.budget)
		}
		if time.Until(giveUp) <= 0 {
			return failed
		}
		pause.wait(ctx)
	}
}

// round runs attempt on each gateway at most once, starting with the preferred one.
func (c *Client) round(ctx context.Context, repeatable bool, attempt func(gateway int) error) (failed error) {
	first := c.current()
	for i := range c.urls {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		err := attempt((first + i) % len(c.urls))
		if !retryable(err, repeatable) {
			return err
		}
		failed = graver(failed, err)
	}
	return failed
}

func retryable(err error, repeatable bool) bool {
	return err != nil && transient(err) && (repeatable || api.CodeOf(err) == api.CodeUnavailable)
}

// graver keeps OUTCOME_UNKNOWN over a later UNAVAILABLE, which would say that nothing was applied.
func graver(earlier, later error) error {
	if api.CodeOf(earlier) == api.CodeOutcomeUnknown {
		return earlier
	}
	return later
}

// transient reports whether the same call may fare better later or elsewhere.
func transient(err error) bool {
	code := api.CodeOf(err)
	return code == api.CodeUnavailable || code == api.CodeOutcomeUnknown
}

func (g *gateways) current() int { return int(g.preferred.Load()) }

// passOver makes the next gateway the preferred one. Calls that fail together move on once.
func (g *gateways) passOver(gateway int) {
	g.preferred.CompareAndSwap(int64(gateway), int64((gateway+1)%len(g.urls)))
}

// backoff gives pauses that double, with jitter. The zero value starts afresh.
type backoff struct{ ceiling time.Duration }

func (b *backoff) next() time.Duration {
	b.ceiling = min(max(2*b.ceiling, firstPause), maxPause)
	return b.ceiling/2 + rand.N(b.ceiling/2)
}

// wait pauses, and reports whether ctx is still live.
func (b *backoff) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
	case <-time.After(b.next()):
	}
	return ctx.Err() == nil
}
