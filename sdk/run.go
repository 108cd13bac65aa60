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
	lease   *lease // nil until the handler starts
	took    time.Duration
}

// handle runs the handler and has the claim settled, however the handler ends.
func (r *run) handle() {
	if r.claiming.Err() != nil {
		r.settle(release(ErrShutdown))
		return
	}
	ctx, cancel := context.WithCancelCause(r.handling)
	defer cancel(nil)
	r.lease = keepLease(r.client, r.renewal, time.Duration(r.job.LeaseMs)*time.Millisecond, r.arrived, cancel)
	if r.RunLimit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, r.RunLimit, r.overrun)
		defer stop()
		defer time.AfterFunc(max(r.RunLimit, r.RunLimit+windDown), r.lease.end).Stop()
	}

	started, result := time.Now(), errGoexit
	defer func() {
		if value := recover(); value != nil {
			stack := debug.Stack()
			r.log("the handler panicked", "stack", string(stack))
			result = fmt.Errorf("%s\npanic: %v", stack, value)
		}
		r.took = time.Since(started)
		if v := judge(&r.job, result, context.Cause(ctx)); simplyProcessed(v.ack) {
			r.processed <- r
		} else {
			r.settle(v)
		}
	}()
	result = r.handler(ctx, &r.job)
}

func (r *run) renewal() request { return renewRequest(r.job.ClaimID, api.Renewal{}) }

// settle tells the gateway how the claim ended.
func (r *run) settle(v verdict) {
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
	r.finish(v, acked)
}

// finish tells the hook, and frees the slot.
func (r *run) finish(v verdict, acked api.Acked) {
	defer r.freeSlot()
	if r.lease != nil {
		r.lease.end()
	}
	if v.ending == Lost {
		r.log("a claim was lost", "error", v.err)
	}
	if r.OnDone != nil {
		r.OnDone(Report{Claim: &r.job.Claim, Ending: v.ending, State: acked.State, Err: v.err, Duration: r.took})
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
