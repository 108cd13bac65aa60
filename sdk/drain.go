package sdk

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// DrainOptions configures [Queue.Drain]. The zero value suits most plugins.
type DrainOptions[T any] struct {
	// Concurrency is how many events, each of another lane, are held at once. Default 32.
	Concurrency int
	// OrderBy orders a lane's events: "received", the default, or "id".
	OrderBy string
	// Retry says how long a lane waits after a failure or a crash, and when the event becomes a dead letter.
	Retry api.RetryPolicy
	// Lease is how soon an event comes back if this process dies. Default 30 seconds.
	Lease time.Duration
	// StallTimeout fails an event that has gone this long without being adopted. Default 5 minutes.
	StallTimeout time.Duration
	// OwnerID names this drain in its claims. Default: the process id.
	OwnerID string

	// Supersede says whether an event that waits makes pointless the one that
	// holds its lane. If so, that one is cancelled and counts as completed.
	Supersede func(waiting, held *api.QueueEvent[T]) bool
	// Fatal returns a reason for an error that no retry can cure, or "". A [Permanent] error needs none.
	Fatal func(error) (reason string)

	// UntilIdle makes Drain return once no event is pending or claimed.
	UntilIdle bool
	// Logger hears of outages, panics and lost claims. Default: slog's.
	Logger *slog.Logger
}

// EventHandler handles one ingress event. Its result counts as a [Handler]'s
// does, unless it has called [Delivery.Adopt] or [Delivery.Hold].
type EventHandler[T any] func(ctx context.Context, event *Delivery[T]) error

// drain is the state of one call of Drain.
type drain[T any] struct {
	DrainOptions[T]
	queue   *Queue[T]
	handler EventHandler[T]

	running  context.Context
	settling context.Context // bounds the calls that are under way when it stops
	slots    chan struct{}   // one for each event that is held
	runners  sync.WaitGroup
}

// Drain hands the queue's events to handler until ctx ends, then cancels the
// handlers and waits for them. The gateway gives out one event of a lane at a
// time, however many processes drain. Drain outlasts any outage, and returns an
// error only if waiting cannot cure it.
func (q *Queue[T]) Drain(ctx context.Context, options DrainOptions[T], handler EventHandler[T]) error {
	options.Concurrency, options.OwnerID = cmp.Or(options.Concurrency, 32), claimOwner(options.OwnerID)
	options.Lease, options.StallTimeout = cmp.Or(options.Lease, 30*time.Second), cmp.Or(options.StallTimeout, 5*time.Minute)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.Concurrency < 0 || options.Concurrency > maxConcurrency || options.Lease < 0 || options.StallTimeout < 0 || handler == nil {
		return api.Invalidf("a drain needs a handler, a concurrency of 1 to %d, and durations that are not negative", maxConcurrency)
	}
	running, stop := context.WithCancel(ctx)
	settling, giveUp := outlast(running, ackLinger, nil)
	d := &drain[T]{DrainOptions: options, queue: q, handler: handler, running: running, settling: settling, slots: make(chan struct{}, options.Concurrency)}
	defer giveUp()
	defer d.runners.Wait()
	defer stop()

	var (
		pause  backoff
		outage bool
	)
	for {
		switch idle, err := d.pass(); {
		case idle:
			d.runners.Wait() // for handlers that run on after adopting
			return nil
		case ctx.Err() != nil:
			return nil
		case err == nil:
			pause, outage = backoff{}, false
		case !curable(err):
			return err
		default:
			if !outage {
				d.Logger.Warn("waiting for the gateway", "error", err)
			}
			outage = pause.wait(ctx)
		}
	}
}

// pass starts as many events as there are free slots, or else waits until there may be one.
func (d *drain[T]) pass() (idle bool, _ error) {
	select {
	case d.slots <- struct{}{}:
		<-d.slots // only this goroutine fills slots, so it stays free
	case <-d.running.Done():
		return false, nil
	}
	asked := time.Now()
	records, err := valueOf[[]jsontext.Value](d.queue.send(d.settling, "take", once, api.QueueCall{Options: api.QueueArguments{
		Limit:   strconv.AppendInt(nil, int64(cap(d.slots)-len(d.slots)), 10),
		OwnerID: d.OwnerID, OrderBy: d.OrderBy, LeaseMs: milliseconds(d.Lease), Retry: &d.Retry,
	}}))
	for _, record := range records {
		d.slots <- struct{}{}
		d.runners.Go(func() {
			defer func() { <-d.slots }()
			d.deliver(record, asked)
		})
	}
	if err != nil || len(records) > 0 {
		return false, err
	}

	status, err := valueOf[string](d.queue.wait(d.running, api.QueueArguments{UntilIdle: d.UntilIdle}))
	if err == nil && status == api.QueueIdle && d.UntilIdle {
		return true, nil
	} else if err == nil && status != api.QueueReady {
		new(backoff).wait(d.running) // a gateway that is stopping answers at once
	}
	return false, err
}

func (q *Queue[T]) wait(ctx context.Context, options api.QueueArguments) (api.StateAnswer, error) {
	options.WaitMs = longPollMs
	return q.send(ctx, "wait", repeats|solo, api.QueueCall{Options: options})
}
