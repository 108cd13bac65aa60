package sdk

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// minRenewTimeout spares a very short lease from being given up for one slow answer.
const minRenewTimeout = 2 * time.Second

// lease keeps a claim held. Until its first renewal is due it is only a timer.
type lease struct {
	client  *Client
	renewal func() request // made only if one falls due
	term    time.Duration
	lose    context.CancelCauseFunc
	timer   *time.Timer

	mu      sync.Mutex
	ended   bool
	cancel  context.CancelFunc // set once renewal has begun
	stopped chan struct{}
}

// keepLease renews a lease until end is called, and calls lose if it cannot.
// Only the local monotonic clock is used, counting from when the claim arrived.
func keepLease(c *Client, renewal func() request, term time.Duration, arrived time.Time, lose context.CancelCauseFunc) *lease {
	l := &lease{client: c, renewal: renewal, term: term, lose: lose}
	l.timer = time.AfterFunc(l.term/3-time.Since(arrived), func() {
		l.mu.Lock()
		if l.ended {
			l.mu.Unlock()
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		l.cancel, l.stopped = cancel, make(chan struct{})
		l.mu.Unlock()
		defer close(l.stopped)
		if err := l.keep(ctx, arrived); ctx.Err() == nil {
			l.lose(fmt.Errorf("%w: %w", ErrLeaseLost, err))
		}
	})
	return l
}

// end stops the renewal and waits for it.
func (l *lease) end() {
	if l.timer.Stop() {
		return
	}
	l.mu.Lock()
	l.ended = true
	cancel, stopped := l.cancel, l.stopped
	l.mu.Unlock()
	if cancel != nil {
		cancel()
		<-stopped
	}
}

// keep renews until ctx ends or the claim may be someone else's.
//
// Silence from the gateway may be a partition, with others leasing the claim
// behind it, so it is borne only until the lease ends. Refused connections are
// different: no gateway is running, nobody can lease anything, and the one
// that starts will give this lease a fresh term. That is as good as a renewal,
// and so is the UNAVAILABLE of the gateway that is then starting.
func (l *lease) keep(ctx context.Context, renewed time.Time) error {
	var (
		pause backoff
		down  bool
		err   error
	)
	for {
		asked, wait := time.Now(), l.term/3
		switch down, err = l.renew(ctx, renewed.Add(l.term), down); {
		case err == nil:
			renewed, pause = asked, backoff{}
		case down:
			renewed, wait = asked, min(wait, pause.next())
		case !curable(err), time.Since(renewed) >= l.term:
			return err
		default:
			wait = min(wait, pause.next(), l.term-asked.Sub(renewed))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait - time.Since(asked)):
		}
	}
}

// renew asks each gateway at most once, and reports whether all are down or still starting.
func (l *lease) renew(ctx context.Context, expiry time.Time, wasDown bool) (down bool, err error) {
	c, request := l.client, l.renewal()
	request.timeout = max(min(time.Until(expiry), l.term/3)/time.Duration(len(c.urls)), minRenewTimeout)
	down = true
	err = c.round(ctx, true, func(gateway int) error {
		_, err := exchange[api.Renewed](ctx, c, gateway, request)
		starting := wasDown && api.CodeOf(err) == api.CodeUnavailable && !errors.Is(err, ErrUnreachable)
		down = down && (starting || errors.Is(err, syscall.ECONNREFUSED))
		return err
	})
	return down, err
}
