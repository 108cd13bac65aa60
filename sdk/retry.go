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

// retry runs attempt on each gateway in turn, pausing between rounds, until
// it succeeds, fails for good or has been failing for the client's budget.
func (c *Client) retry(ctx context.Context, repeatable bool, attempt func(gateway int) error) error {
	var (
		pause   backoff
		giveUp  time.Time
		unknown error // outranks a later UNAVAILABLE, which would say that nothing was applied
	)
	for {
		var err error
		for i, first := 0, c.current(); i < len(c.urls); i++ {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err = attempt((first + i) % len(c.urls)); err == nil || !transient(err) {
				return err
			}
			if api.CodeOf(err) == api.CodeOutcomeUnknown {
				if !repeatable {
					return err
				}
				unknown = err
			}
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(c.budget)
		}
		if time.Until(giveUp) <= 0 {
			if unknown != nil {
				return unknown
			}
			return err
		}
		pause.wait(ctx)
	}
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
