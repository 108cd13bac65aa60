package sdk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// abortGrace is how long a cancelled handler's lane stays taken. One that is
// stopping does not run beside the next, and one that is hung blocks nothing.
const abortGrace = 5 * time.Second

var errSettled = errors.New("the event is settled already")

// deliver sees one claimed event through to its settlement.
func (d *drain[T]) deliver(record jsontext.Value, claimedAt time.Time) {
	event, _, err := decodeStored[api.QueueEvent[T]](record)
	if err != nil {
		untyped, _, _ := decodeStored[api.QueueEvent[jsontext.Value]](record)
		_ = d.settle(untyped.Ref(), d.judge(Permanent(err))) // which logs its failure
		return
	} else if d.running.Err() != nil {
		_ = d.settle(event.Ref(), giveBack(0))
		return
	}
	e := &Delivery[T]{
		QueueEvent: event, drain: d, stall: time.NewTimer(d.StallTimeout),
		endings: make(chan settlement), decided: make(chan struct{}), cause: errSettled,
	}
	defer e.stall.Stop()

	// Losing the event ends watching. The handler's own context outlives an adoption.
	watching, lose := context.WithCancelCause(context.WithoutCancel(d.running))
	defer lose(nil)
	renewal := func() request {
		return stateMethod{api.KindQueue, "renew", repeats}.request(&api.QueueCall{Store: d.queue.options, EventRef: event.Ref()})
	}
	defer keepLease(d.queue.client, renewal, d.Lease, claimedAt, lose).end()
	if d.Supersede != nil && event.LaneKey != "" {
		d.runners.Go(func() { d.watchLane(watching, &event, lose) })
	}

	handling, cancel := context.WithCancelCause(context.WithoutCancel(d.running))
	returned := make(chan error, 1)
	d.runners.Go(func() {
		defer context.AfterFunc(d.running, func() { cancel(ErrShutdown) })()
		d.handle(handling, e, returned)
	})
	if s := e.supervise(watching, cancel, returned); s.result != nil {
		s.result <- d.settle(event.Ref(), s)
	} else if s.method != "" {
		_ = d.settle(event.Ref(), s)
	}
}

// handle runs the handler and sends its result, however it ends.
func (d *drain[T]) handle(ctx context.Context, e *Delivery[T], returned chan<- error) {
	result := errGoexit
	defer func() {
		if value := recover(); value != nil {
			d.Logger.Warn("the handler panicked", "event", e.ID, "stack", string(debug.Stack()))
			result = fmt.Errorf("panic: %v", value)
		}
		returned <- result
	}()
	result = d.handler(ctx, e)
}

// supervise waits for whatever decides the event's fate first.
func (e *Delivery[T]) supervise(watching context.Context, cancel context.CancelCauseFunc, returned <-chan error) settlement {
	d := e.drain
	var stopped <-chan struct{} // a handler that still runs is told of a shutdown, and its result awaited
	for errors.Is(e.cause, errSettled) {
		select {
		case s := <-e.endings:
			close(e.decided)
			return s
		case result := <-returned:
			if returned = nil; result == nil && e.held.Load() {
				stopped = d.running.Done()
			} else if result != nil && d.running.Err() != nil {
				e.cause = ErrShutdown
			} else {
				close(e.decided)
				return d.judge(result)
			}
		case <-stopped:
			e.cause = ErrShutdown
		case <-e.stall.C:
			e.cause = ErrStalled
		case <-watching.Done():
			e.cause = context.Cause(watching)
		}
	}

	close(e.decided)
	if cancel(e.cause); returned != nil {
		select {
		case <-returned: //nolint:errcheck // a result this late is ignored
		case <-time.After(abortGrace):
		}
	}
	switch {
	case errors.Is(e.cause, ErrStalled):
		return d.judge(e.cause)
	case errors.Is(e.cause, ErrSuperseded):
		return completion
	case errors.Is(e.cause, ErrShutdown):
		return giveBack(0)
	}
	d.Logger.Warn("an event's claim was lost", "event", e.ID, "error", e.cause)
	return settlement{}
}

// settle ends a claim. Its token makes repeating safe.
func (d *drain[T]) settle(ref api.EventRef, s settlement) error {
	held, err := persist(d.running, d.settling, func(ctx context.Context) (bool, error) {
		return d.queue.act(ctx, s.method, repeats, ref, s.options)
	})
	if err == nil && !held {
		err = ErrLeaseLost
	}
	if err != nil {
		d.Logger.Warn("an event could not be settled", "event", ref.ID, "error", err)
	}
	return err
}

// watchLane asks Supersede about the first events that wait behind one, whenever more arrive.
func (d *drain[T]) watchLane(ctx context.Context, held *api.QueueEvent[T], lose context.CancelCauseFunc) {
	lane := api.QueueArguments{LaneKey: held.LaneKey, OrderBy: d.OrderBy}
	for pause := (backoff{}); ctx.Err() == nil; {
		arrivals, err := valueOf[int64](d.queue.wait(ctx, lane))
		var waiting []jsontext.Value
		if err == nil && arrivals != lane.Arrivals {
			waiting, err = valueOf[[]jsontext.Value](d.queue.send(ctx, "listPending", repeats, api.QueueCall{Options: lane, Page: &api.Page{}}))
		}
		if err != nil || arrivals == lane.Arrivals {
			pause.wait(ctx)
			continue
		}
		for _, record := range waiting {
			if event, fits, _ := decodeStored[api.QueueEvent[T]](record); fits && d.Supersede(&event, held) {
				lose(ErrSuperseded)
				return
			}
		}
		lane.Arrivals, pause = arrivals, backoff{}
	}
}
