package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

type (
	delivery     = sdk.Delivery[int]
	drainOptions = sdk.DrainOptions[int]
)

// startDrain runs a drain in the background. stop ends it and waits.
func startDrain(t *testing.T, inbox *sdk.Queue[int], options drainOptions, handler sdk.EventHandler[int]) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	options.Logger = slog.New(slog.DiscardHandler)
	var drain sync.WaitGroup
	drain.Go(func() { same(t, "Drain's result", inbox.Drain(ctx, options, handler), nil) })
	stop = func() { cancel(); drain.Wait() }
	t.Cleanup(stop)
	return stop
}

func drainUntilIdle(t *testing.T, inbox *sdk.Queue[int], options drainOptions, handler sdk.EventHandler[int]) {
	options.UntilIdle, options.Logger = true, slog.New(slog.DiscardHandler)
	options.Retry.BaseMs = 1
	same(t, "Drain's result", inbox.Drain(t.Context(), options, handler), nil)
}

// eventOf uses the fact that a duplicate is answered with the record.
func eventOf(t *testing.T, inbox *sdk.Queue[int], id string) api.Enqueued[api.QueueEvent[int]] {
	t.Helper()
	return got(inbox.Enqueue(t.Context(), id, -1, sdk.EnqueueOptions{})).must(t)
}

func TestDrainsShareLanesInOrder(t *testing.T) {
	const lanes, events = 6, 10
	r := newRig(t)
	var busy, done [lanes]atomic.Int64
	for lane := range lanes {
		for i := range events {
			got(openInbox(r.plugin).Enqueue(t.Context(), fmt.Sprint(lane, "-", i), lane*events+i, sdk.EnqueueOptions{LaneKey: fmt.Sprint(lane)})).must(t)
		}
	}
	var drains sync.WaitGroup
	for range 3 {
		inbox := openInbox(r.Client(r.pluginToken()))
		drains.Go(func() {
			drainUntilIdle(t, inbox, drainOptions{Concurrency: 4}, func(ctx context.Context, e *delivery) error {
				lane := e.Payload / events
				same(t, "the lane's handlers", busy[lane].Add(1), 1)
				defer busy[lane].Add(-1)
				if _, err := inbox.RefreshClaim(ctx, e.Ref()); err != nil || e.Payload%3 == 0 && e.Attempts == 0 {
					return errors.New("try again")
				}
				same(t, "the event's place", int64(e.Payload%events), done[lane].Add(1)-1)
				return nil
			})
		})
	}
	drains.Wait()
	for lane := range lanes {
		same(t, "the events done", done[lane].Load(), events)
	}
}

func TestDrainDeadLetters(t *testing.T) {
	r := newRig(t)
	inbox := openInbox(r.plugin)
	fill(t, inbox, "lane", "1-poison", "2-panic", "3-permanent", "4-fatal", "5-stall", "6-deferred")
	got(sdk.OpenQueue[string](r.plugin, api.QueueOptions{}).Enqueue(t.Context(), "7-mistyped", "text", sdk.EnqueueOptions{})).must(t)
	errBanned, deferrals := errors.New("banned"), 0
	options := drainOptions{Retry: api.RetryPolicy{MaxAttempts: 2}, StallTimeout: time.Second, Fatal: func(err error) string {
		return map[error]string{errBanned: "blocked"}[err]
	}}
	drainUntilIdle(t, inbox, options, func(ctx context.Context, e *delivery) error {
		if e.ID != "5-stall" {
			e.Finalizing()
		}
		switch e.ID {
		case "1-poison":
			return errors.New("no")
		case "2-panic":
			panic("oh")
		case "3-permanent":
			return sdk.Permanent(errors.New("never"))
		case "4-fatal":
			return errBanned
		case "5-stall":
			<-ctx.Done()
			return nil // too late
		}
		if deferrals++; deferrals < 4 {
			return sdk.Defer(time.Millisecond)
		}
		return nil
	})

	dead := map[string]string{}
	for _, e := range gather(sdk.OpenQueue[any](r.plugin, api.QueueOptions{}).Failed(t.Context())).must(t) {
		dead[e.ID] = fmt.Sprintf("%d %s: %s", e.Attempts, e.Reason, strings.Split(e.Message, ":")[0])
	}
	same(t, "the dead letters", fmt.Sprint(dead), fmt.Sprint(map[string]string{
		"1-poison":    "2 retry-limit-exceeded: no",
		"2-panic":     "2 retry-limit-exceeded: panic",
		"3-permanent": "0 non-retryable: never",
		"4-fatal":     "0 blocked: banned",
		"5-stall":     "2 retry-limit-exceeded: " + sdk.ErrStalled.Error(),
		"7-mistyped":  "0 non-retryable: what is stored does not fit the store's Go type",
	}))
	same(t, "the deferred event", eventOf(t, inbox, "6-deferred").Kind, "completed")
}

func TestAdoptionFreesTheLane(t *testing.T) {
	inbox := openInbox(newRig(t).plugin)
	fill(t, inbox, "lane", "a", "b")
	second := make(chan struct{})
	drainUntilIdle(t, inbox, drainOptions{Concurrency: 1}, func(ctx context.Context, e *delivery) error {
		if e.ID == "b" {
			close(second)
			return nil
		}
		same(t, "Adopt", e.Adopt(), nil)
		<-second
		same(t, "the adopted handler's context", ctx.Err(), nil)
		return errors.New("ignored")
	})
	same(t, "the adopted event", eventOf(t, inbox, "a").Kind, "completed")
}

func TestHeldEvents(t *testing.T) {
	inbox := openInbox(newRig(t).plugin)
	held := make(chan *delivery, 10)
	stop := startDrain(t, inbox, drainOptions{Retry: api.RetryPolicy{MaxAttempts: 1, BaseMs: 1}}, func(_ context.Context, e *delivery) error {
		e.Hold()
		held <- e
		return nil
	})
	fill(t, inbox, "lane", "a", "b")
	succeeds(t, next(t, held).Abandon())
	a := next(t, held)
	same(t, "after Abandon", fmt.Sprintln(a.ID, a.Attempts, a.LastError), "a 1 turn-abandoned\n")
	succeeds(t, a.FreeLane(t.Context()))
	same(t, "the next while a is held", next(t, held).ID, "b")
	succeeds(t, a.Finish(nil))
	same(t, "a second ending fails", a.Adopt() != nil, true)

	stop()
	b := eventOf(t, inbox, "b")
	same(t, "after a shutdown", fmt.Sprintln(b.Kind, b.Record.Attempts), "pending 0\n")
	same(t, "the finished event", eventOf(t, inbox, "a").Kind, "completed")
}

func TestSupersede(t *testing.T) {
	inbox := openInbox(newRig(t).plugin)
	started, adopted := make(chan string, 10), make(chan error, 10)
	options := drainOptions{Supersede: func(waiting, _ *api.QueueEvent[int]) bool { return waiting.ID == "c-stop" }}
	startDrain(t, inbox, options, func(ctx context.Context, e *delivery) error {
		if started <- e.ID; e.ID == "a" {
			<-ctx.Done()
			adopted <- e.Adopt()
		}
		return nil
	})
	fill(t, inbox, "lane", "a")
	next(t, started)
	fill(t, inbox, "lane", "b", "c-stop")
	same(t, "a late Adopt", next(t, adopted), sdk.ErrSuperseded)
	same(t, "the next event", next(t, started), "b")
	same(t, "the superseded event", eventOf(t, inbox, "a").Kind, "completed")
}

func TestDrainOutlastsARestartAndNoticesALostClaim(t *testing.T) {
	r := newRig(t)
	inbox := openInbox(r.plugin)
	started, causes := make(chan int64, 10), make(chan error, 10)
	stop := startDrain(t, inbox, drainOptions{Lease: 3 * time.Second}, func(ctx context.Context, e *delivery) error {
		started <- e.Attempts
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return ctx.Err()
	})
	fill(t, inbox, "", "a")
	next(t, started)
	r.Restart()
	same(t, "recovered", got(inbox.RecoverStaleClaims(t.Context(), 0, nil)).must(t), 1)
	_ = got(0, next(t, causes)).mustFail(t, api.CodeStaleClaim)
	same(t, "the attempts used", next(t, started), 1)

	stop()
	same(t, "the cause at shutdown", next(t, causes), sdk.ErrShutdown)
	same(t, "the attempts used after it", eventOf(t, inbox, "a").Record.Attempts, 1)
}
