package sdk

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postlude-dev/postlude/api"
)

const (
	// pollLinger lets claims that are on their way at shutdown arrive and be
	// released. Hanging up on them would cost each a lapse and an attempt.
	pollLinger = 200 * time.Millisecond
	// ackLinger is how long a stopping worker waits for a gateway to take an ack.
	ackLinger = 5 * time.Second
	// ackFlights lets one batch of acks travel while the gateway commits the other.
	ackFlights = 2
	// idleCadence is how often a worker with nothing to do asks whether others have finished.
	idleCadence = 200 * time.Millisecond
)

var errIdle = errors.New("every consumer is settled")

// worker is the state of one call of Work.
type worker struct {
	WorkOptions
	client  *Client
	hasty   *Client // tries each gateway once, so that an outage is logged as it begins
	handler Handler

	claiming context.Context // ends when no more is to be claimed
	stop     context.CancelCauseFunc
	handling context.Context // the parent of handlers' contexts
	acking   context.Context // bounds the acks that are under way when the worker stops
	overrun  error           // ErrRunLimit, naming the limit

	held      atomic.Int64   // slots in use
	freed     chan struct{}  // a slot has come free
	emptied   chan struct{}  // the last one has
	processed chan *run      // for confirm
	handlers  sync.WaitGroup // until each has returned
	runners   sync.WaitGroup // all else
	outage    atomic.Bool
}

// Work runs handler on the claims of the token's plugin until ctx ends, and
// then returns nil once the handlers have returned and their claims are acked
// or released. It claims only into free slots, renews leases, and outlasts any
// outage. It returns an error that waiting cannot cure, such as a bad option
// or a revoked token.
func (c *Client) Work(ctx context.Context, options WorkOptions, handler Handler) error {
	options.setDefaults()
	if err := options.validate(); err != nil {
		return err
	}
	if handler == nil {
		return api.Invalidf("the handler is nil")
	}
	w := &worker{
		WorkOptions: options, client: c, hasty: c.WithRetryBudget(0), handler: handler,
		freed: make(chan struct{}, 1), emptied: make(chan struct{}, 1), processed: make(chan *run, options.Concurrency),
	}
	w.claiming, w.stop = context.WithCancelCause(ctx)
	defer w.stop(nil)
	handling, interrupt := outlast(w.claiming, w.Grace, ErrShutdown)
	defer interrupt()
	acking, giveUp := outlast(w.claiming, max(w.Grace, ackLinger), nil)
	defer giveUp()
	w.handling, w.acking, w.overrun = handling, acking, fmt.Errorf("%w (%v)", ErrRunLimit, w.RunLimit)

	for range ackFlights {
		w.runners.Go(w.confirm)
	}
	w.claim()
	w.handlers.Wait()
	close(w.processed)
	w.runners.Wait()

	if cause := context.Cause(w.claiming); ctx.Err() == nil && !errors.Is(cause, errIdle) {
		return cause
	}
	return nil
}

// claim fills free slots, with one long poll at a time, until the worker stops.
func (w *worker) claim() {
	polling, hangUp := outlast(w.claiming, pollLinger, nil)
	defer hangUp()
	if w.UntilIdle {
		w.runners.Go(func() {
			if w.awaitIdle() {
				w.stop(errIdle)
				hangUp() // nothing is pending, so nothing is on its way
			}
		})
	}
	var pause backoff
	for w.awaitSlot() {
		asked := time.Now()
		claims, err := w.hasty.lease(polling, w.claimRequest(w.Concurrency-int(w.held.Load())))
		w.note(err)
		arrived := time.Now()
		w.held.Add(int64(len(claims)))
		fanOut(&w.handlers, len(claims), func(i int) {
			parcel := &claims[i]
			(&run{worker: w, arrived: arrived, job: Job{
				Claim: parcel.Claim, inline: parcel.Inline, entries: parcel.Entries, client: w.client, view: w.View,
			}}).handle()
		})
		if len(claims) > 0 || err == nil && arrived.Sub(asked) > maxPause {
			pause = backoff{}
		} else {
			pause.wait(w.claiming) // a gateway that is stopping answers at once with nothing
		}
	}
}

// awaitSlot reports false if the worker is stopping.
func (w *worker) awaitSlot() bool {
	for w.held.Load() >= int64(w.Concurrency) && w.claiming.Err() == nil {
		select {
		case <-w.freed:
		case <-w.claiming.Done():
		}
	}
	runtime.Gosched() // slots come free together, when a batch of acks is answered
	return w.claiming.Err() == nil
}

func (w *worker) freeSlot() {
	if w.held.Add(-1) == 0 {
		signal(w.emptied)
	}
	signal(w.freed)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// awaitIdle returns true once the consumers served are settled, or false if the worker stops first.
func (w *worker) awaitIdle() bool {
	tick := time.NewTicker(idleCadence)
	defer tick.Stop()
	for w.held.Load() > 0 || !w.settled() {
		select {
		case <-w.emptied:
		case <-tick.C:
		case <-w.claiming.Done():
			return false
		}
	}
	return true
}

func (w *worker) settled() bool {
	self, err := w.hasty.Self(w.claiming)
	if w.note(err); err != nil {
		return false
	}
	served := slices.DeleteFunc(self.Consumers, func(c api.ConsumerStatus) bool { return !w.serves(&c) })
	if len(served) == 0 {
		// The wrong token or a mistyped option must not pass for work that is done. The long poll is refused for it.
		return self.Role == api.TokenPlugin && w.EffectKind+w.SubCursor == ""
	}
	return !slices.ContainsFunc(served, func(c api.ConsumerStatus) bool { return !c.Settled() })
}

// note logs an outage's start and end, and stops the worker for an error that waiting cannot cure.
func (w *worker) note(err error) {
	switch {
	case w.claiming.Err() != nil:
	case err == nil:
		if w.outage.Swap(false) {
			w.Logger.Info("the gateway is back")
		}
	case !curable(err):
		w.stop(err)
	case !w.outage.Swap(true):
		w.Logger.Warn("waiting for the gateway", "error", err)
	}
}

// curable reports whether the fault lies with the gateway or the way to it, not with the call.
func curable(err error) bool { return transient(err) || api.CodeOf(err) == api.CodeInternal }

// outlast returns a context with parent's values that ends, with cause, a while after parent does.
func outlast(parent context.Context, by time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-ctx.Done():
		case <-time.After(by):
			cancel(cause)
		}
	})
	return ctx, func() {
		stop()
		cancel(cause)
	}
}
