package sdk

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// The causes with which an event's handler is cancelled, beside ErrLeaseLost and ErrShutdown.
var (
	ErrStalled    = errors.New("the event was not adopted in time")
	ErrSuperseded = errors.New("a later event has superseded this one")
)

// Delivery is an ingress event in a handler's hands. Its methods are safe for concurrent use.
type Delivery[T any] struct {
	api.QueueEvent[T]
	drain *drain[T]
	stall *time.Timer
	held  atomic.Bool

	endings chan settlement // the first to arrive decides
	decided chan struct{}
	cause   error // why it was taken away, once decided
}

// settlement is a call that ends an event's claim.
type settlement struct {
	method  string
	options api.QueueArguments
	result  chan error // nil if nobody asked
}

var completion = settlement{method: "complete", options: api.QueueArguments{Repeatable: true}}

func giveBack(delay time.Duration) settlement {
	return settlement{method: "release", options: api.QueueArguments{RecordAttempt: new(false), RetryAfterMs: milliseconds(delay)}}
}

// Adopt completes the event now and frees its lane, once something else has
// durably taken the work over. The handler may run on; its result is then
// ignored. If Adopt fails, the work must not go ahead.
func (e *Delivery[T]) Adopt() error { return e.end(completion) }

// Hold keeps the event claimed after its handler returns nil, until Adopt,
// Finish or Abandon is called or it stalls. Its lane stays taken.
func (e *Delivery[T]) Hold() { e.held.Store(true) }

// FreeLane lets the lane's next event start while this one is still claimed.
func (e *Delivery[T]) FreeLane(ctx context.Context) error {
	held, err := e.drain.queue.act(ctx, "refreshClaim", repeats, e.Ref(), api.QueueArguments{FreeLane: true})
	if err == nil && !held {
		return ErrLeaseLost
	}
	return err
}

// Heartbeat starts the stall timeout afresh.
func (e *Delivery[T]) Heartbeat() { e.stall.Reset(e.drain.StallTimeout) }

// Finalizing stops the stall timeout, for an adoption that is under way and must not be cut short.
func (e *Delivery[T]) Finalizing() { e.stall.Stop() }

// Finish settles a held event as a handler's result would. Defer(0) gives it back with no attempt used.
func (e *Delivery[T]) Finish(result error) error { return e.end(e.drain.judge(result)) }

// Abandon gives the event back. It uses an attempt, but never makes a dead letter.
func (e *Delivery[T]) Abandon() error {
	policy := e.drain.Retry
	policy.MaxAttempts = math.MaxInt32
	return e.end(settlement{method: "release", options: api.QueueArguments{LastError: "turn-abandoned", Retry: &policy}})
}

func (e *Delivery[T]) end(s settlement) error {
	s.result = make(chan error, 1)
	select {
	case e.endings <- s:
		return <-s.result
	case <-e.decided:
		return e.cause
	}
}

// judge turns a handler's result into a settlement, by the rules of a session's claim.
func (d *drain[T]) judge(result error) settlement {
	if result == nil {
		return completion
	}
	v := judge(nil, result, nil)
	reason := ""
	if v.ending == Deferred {
		return giveBack(time.Duration(v.ack.RetryAfterMs) * time.Millisecond)
	} else if d.Fatal != nil {
		reason = d.Fatal(result)
	}
	if reason != "" || !*v.ack.Retryable {
		return settlement{method: "fail", options: api.QueueArguments{Reason: cmp.Or(reason, "non-retryable"), Message: v.ack.Error}}
	}
	return settlement{method: "release", options: api.QueueArguments{LastError: v.ack.Error, Retry: &d.Retry}}
}
