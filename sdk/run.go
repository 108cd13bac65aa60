package sdk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// windDown is how long past its run limit a handler's lease is still renewed.
// One that is stopping does not run beside its retry, and one that is hung
// does not keep its claim for ever.
const windDown = 30 * time.Second

var errGoexit = errors.New("the handler called runtime.Goexit")

// run is one claim's stay in a worker.
type run struct {
	*worker
	job     Job
	arrived time.Time
}

// serve is a slot's goroutine. It lives as long as the worker, since growing
// a new stack would cost more than a quick handler does.
func (w *worker) serve() {
	drained := false
	defer func() {
		if !drained { // a handler has ended the goroutine
			w.runners.Go(w.serve)
		}
	}()
	for r := range w.queue {
		r.handle()
	}
	drained = true
}

// handle runs the handler and settles the claim, however the handler ends.
func (r *run) handle() {
	defer r.freeSlot()
	if r.claiming.Err() != nil {
		r.settle(release(ErrShutdown), 0)
		return
	}
	ctx, cancel := context.WithCancelCause(r.handling)
	defer cancel(nil)
	lease := keepLease(r.client, r.renewal, time.Duration(r.job.LeaseMs)*time.Millisecond, r.arrived, cancel)
	defer lease.end()
	if r.RunLimit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, r.RunLimit, r.overrun)
		defer stop()
		defer time.AfterFunc(max(r.RunLimit, r.RunLimit+windDown), lease.end).Stop()
	}

	started, result := time.Now(), errGoexit
	defer func() {
		if value := recover(); value != nil {
			stack := debug.Stack()
			r.log("the handler panicked", "stack", string(stack))
			result = fmt.Errorf("%s\npanic: %v", stack, value)
		}
		r.settle(judge(&r.job, result, context.Cause(ctx)), time.Since(started))
	}()
	result = r.handler(ctx, &r.job)
}

func (r *run) renewal() request { return renewRequest(r.job.ClaimID, api.Renewal{}) }

// settle tells the gateway, and then the hook, how the claim ended.
func (r *run) settle(v verdict, took time.Duration) {
	var acked api.Acked
	if v.ending != Lost {
		var err error
		acked, err = r.ack(v.ack)
		for api.CodeOf(err) == api.CodeConflict && r.job.rederive(r.acking) {
			v.ack.Writes = r.job.staged()
			acked, err = r.ack(v.ack)
		}
		if len(v.ack.Writes) > 0 && refused(err) {
			v = judgeRefusal(err)
			acked, err = r.ack(v.ack)
		}
		if err != nil {
			v = verdict{ending: Lost, err: fmt.Errorf("the %s ack was not confirmed: %w", v.ack.Kind, err)}
		}
	}
	if v.ending == Lost {
		r.log("a claim was lost", "error", v.err)
	}
	if r.OnDone != nil {
		r.OnDone(Report{Claim: &r.job.Claim, Ending: v.ending, State: acked.State, Err: v.err, Duration: took})
	}
}

// refused reports whether an ack surely changed nothing, and left the lease standing.
func refused(err error) bool {
	code := api.CodeOf(err)
	return code != "" && code != api.CodeStaleClaim && code != api.CodeUnauthenticated && !transient(err)
}

func (r *run) ack(ack api.Ack) (api.Acked, error) {
	return persist(r.claiming, r.acking, func(ctx context.Context) (api.Acked, error) { return r.client.Ack(ctx, r.job.ClaimID, ack) })
}

// persist reports work that is done. It waits out any outage until ctx ends, which is soon after running does.
func persist[Answer any](running, ctx context.Context, report func(context.Context) (Answer, error)) (Answer, error) {
	if running.Err() != nil { // a handler that was slow to stop gets its full share
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), ackLinger)
		defer cancel()
	}
	for pause := (backoff{}); ; pause.wait(ctx) {
		if answer, err := report(ctx); err == nil || !transient(err) {
			return answer, err
		}
	}
}

func (r *run) log(message string, details ...any) {
	r.Logger.With("consumer", r.job.ConsumerID, "work", r.job.WorkID).Warn(message, details...)
}
