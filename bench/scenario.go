package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// scenario is a way of ending sessions.
type scenario struct {
	name      string
	producers int           // calls under way at once
	batch     int           // sessions in a call
	interval  time.Duration // between calls, if they are paced
	backlog   bool          // the sessions are all in before the handlers and the clock start
}

var scenarios = []scenario{
	{name: "online", producers: 64, batch: 1},
	{name: "bulk", producers: 4, batch: 250},
	{name: "drain", producers: 4, batch: 250, backlog: true},
	{name: "latency", producers: 8, batch: 1, interval: 10 * time.Millisecond},
}

func (s scenario) String() string { return s.name }

func (s scenario) paced() bool { return s.interval > 0 }

// drive shares the tally's sessions among the producers, each of which awaits its call of end.
func (s scenario) drive(ctx context.Context, t *tally, end func(ctx context.Context, sessions []int) error) error {
	var calls atomic.Int64
	began := time.Now()
	producers, ctx := errgroup.WithContext(ctx)
	for range s.producers {
		producers.Go(func() error {
			for ctx.Err() == nil {
				call := int(calls.Add(1) - 1)
				sessions := t.span(call*s.batch, s.batch)
				if len(sessions) == 0 {
					return nil
				}
				time.Sleep(time.Until(began.Add(time.Duration(call) * s.interval)))
				t.sent(now(), sessions...)
				if err := end(ctx, sessions); err != nil {
					return err
				}
			}
			return context.Cause(ctx)
		})
	}
	return producers.Wait()
}

// size says how much work a timed round is.
type size struct {
	duration time.Duration
	atLeast  int // sessions, unless they are paced
}

const (
	// warmUp is how long a round must last for its rate to size the timed one.
	warmUp = 400 * time.Millisecond
	// settling lets new workers connect before the first session ends.
	settling = 50 * time.Millisecond
)

// measure starts a system afresh, warms it up, and times one round.
// Every system is timed for about as long, so a faster one does more sessions.
func measure(ctx context.Context, tools *tools, system system, scenario scenario, size size) (sample, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &rig{tools: tools, scenario: scenario, bare: system.bare, fail: fail}
	defer r.close()
	s, err := r.measure(ctx, system, size)
	s.System, s.Scenario = system.String(), scenario.name
	return s, cmp.Or(context.Cause(ctx), err)
}

func (r *rig) measure(ctx context.Context, system system, size size) (s sample, err error) {
	if r.dir, err = os.MkdirTemp("", "postlude-bench-"); err != nil {
		return s, err
	}
	r.onClose(func() { remove(r.dir) })
	q, err := system.start(ctx, r)
	if err != nil {
		return s, err
	}
	if r.scenario.paced() {
		if _, err := r.round(ctx, q, int(warmUp/r.scenario.interval)); err != nil {
			return s, err
		}
		return r.round(ctx, q, max(1, int(size.duration/r.scenario.interval)))
	}
	// The first round meets cold code and connections, so its rate says little.
	for sessions := 250; r.ended <= 250 || s.handling < warmUp; sessions *= 3 {
		if s, err = r.round(ctx, q, sessions); err != nil {
			return s, err
		}
	}
	// A round cut short by a low estimate would give too much weight to its start and its end.
	for {
		sessions := int(float64(s.sessions) * size.duration.Seconds() / s.handling.Seconds())
		if s, err = r.round(ctx, q, max(1, size.atLeast, sessions)); err != nil || s.handling > size.duration/2 {
			return s, err
		}
	}
}

// round times new sessions from the first end, or the start of a drain, to the last recorded ack.
func (r *rig) round(ctx context.Context, q queue, sessions int) (s sample, err error) {
	t := newTally(r.ended, sessions, r.fail)
	r.ended += sessions
	if r.scenario.backlog {
		if err := q.produce(ctx, t); err != nil {
			return s, err
		}
	}
	runtime.GC()
	began := r.read()
	stop, err := q.work(ctx, t)
	if err != nil {
		return s, err
	}
	defer stop()
	if !r.scenario.backlog {
		time.Sleep(settling)
		began = r.read()
		if err := q.produce(ctx, t); err != nil {
			return s, err
		}
	}
	if err := t.await(ctx, patience); err != nil {
		return s, err
	}
	s.sessions, s.handling = sessions, time.Since(began.at)
	err = poll(ctx, "the acks", func() error {
		acked, err := q.acked(ctx)
		if err == nil && acked < r.ended*consumers {
			return fmt.Errorf("the server has recorded %d of %d", acked, r.ended*consumers)
		}
		return err
	})
	if err != nil {
		return s, err
	}
	ended, claims := r.read(), float64(sessions*consumers)
	s.ClaimsPerSecond = claims / ended.at.Sub(began.at).Seconds()
	s.clientMicros = float64((ended.client - began.client).Microseconds()) / claims
	s.serverMicros = float64((ended.server - began.server).Microseconds()) / claims
	waits := t.waits()
	s.P50Ms, s.P99Ms = quantile(waits, 0.5), quantile(waits, 0.99)
	return s, nil
}
