package sdk_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// stall is a handler that waits for its result, or to be cancelled.
type stall struct {
	started chan *sdk.Job
	result  chan error
}

func newStall() stall { return stall{make(chan *sdk.Job, 10), make(chan error, 1)} }

func (s stall) handle(ctx context.Context, job *sdk.Job) error {
	s.started <- job
	select {
	case err := <-s.result:
		return err
	case <-ctx.Done():
		return sdk.Permanent(ctx.Err()) // which an interruption outranks
	}
}

func expectCause(t *testing.T, report sdk.Report, cause error) {
	t.Helper()
	if !errors.Is(report.Err, cause) {
		t.Errorf("the error is %v, want %v", report.Err, cause)
	}
}

func TestASlowJobOutlivesItsLeaseAndALongOutage(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	r, s := newRig(t), newStall()
	r.end("s")
	w := startWork(t, r.plugin, sdk.WorkOptions{Lease: lease}, s.handle)
	next(t, s.started)
	r.Stop()
	select {
	case report := <-w.reports:
		t.Fatalf("the job was given up: %v", report.Err)
	case <-time.After(lease * 5 / 4):
	}
	r.Restart()
	// The fresh term must be seen to be renewed.
	for fresh, deadline := r.claimOf("s").LeaseExpiresAt, time.Now().Add(rigPatience); r.claimOf("s").LeaseExpiresAt <= fresh; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the lease was not renewed")
		}
	}
	s.result <- nil
	w.expect(t, sdk.Processed)
	same(t, "leases", len(r.claimOf("s").Attempts), 1)
}

func TestAnAckWaitsForTheGateway(t *testing.T) {
	r, s := newRig(t), newStall()
	r.end("a")
	w := startWork(t, r.plugin.WithRetryBudget(0), sdk.WorkOptions{Concurrency: 2}, s.handle)
	next(t, s.started)
	r.Stop()
	s.result <- nil
	r.Restart()
	w.expect(t, sdk.Processed)
	r.end("b")
	same(t, "the next session", next(t, s.started).SessionID, "b")
}

func TestARefusedRenewalCancelsTheHandler(t *testing.T) {
	r, s := newRig(t), newStall()
	r.end("s")
	w := startWork(t, r.plugin, sdk.WorkOptions{Lease: 300 * time.Millisecond}, s.handle)
	got(r.plugin.Ack(t.Context(), next(t, s.started).ClaimID, api.Ack{Kind: api.AckProcessed})).must(t)
	report := w.expect(t, sdk.Lost)
	expectCause(t, report, sdk.ErrLeaseLost)
	same(t, "code", api.CodeOf(report.Err), api.CodeStaleClaim)
}

func TestAPartitionCancelsTheHandlerWhenTheLeaseEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	over := make(chan struct{})
	defer close(over)
	for name, fault := range map[string]func(http.ResponseWriter){
		"unavailable": func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
		"silent":      func(http.ResponseWriter) { <-over },
	} {
		r.end(name)
		client := r.through(r.pluginToken(), func(w http.ResponseWriter, req *http.Request, gateway http.Handler) {
			if strings.HasSuffix(req.URL.Path, "/renew") {
				fault(w)
			} else {
				gateway.ServeHTTP(w, req)
			}
		})
		const lease = 300 * time.Millisecond
		began := time.Now()
		w := startWork(t, client, sdk.WorkOptions{Lease: lease}, newStall().handle)
		expectCause(t, w.expect(t, sdk.Lost), sdk.ErrLeaseLost)
		same(t, name+": held for the whole lease", time.Since(began) >= lease, true)
		w.stop()
		w.expectReturn(t)
	}
}

func TestRunLimit(t *testing.T) {
	r := newRig(t)
	r.end("s")
	w := startWork(t, r.plugin, sdk.WorkOptions{RunLimit: 10 * time.Millisecond}, newStall().handle)
	for _, state := range []api.ClaimState{api.StatePending, api.StateDead} {
		report := w.expect(t, sdk.Failed)
		expectCause(t, report, sdk.ErrRunLimit)
		same(t, "state", report.State, state)
	}
}

func TestShutdown(t *testing.T) {
	r, s := newRig(t), newStall()
	stopped := func(options sdk.WorkOptions, handler sdk.Handler) *running {
		w := startWork(t, r.plugin, options, handler)
		same(t, "attempt", next(t, s.started).AttemptCount, 1)
		w.stop()
		return w
	}

	r.end("released, then finished as it is cancelled")
	w := stopped(sdk.WorkOptions{}, s.handle)
	expectCause(t, w.expect(t, sdk.Released), sdk.ErrShutdown)
	w.expectReturn(t)
	w = stopped(sdk.WorkOptions{}, func(ctx context.Context, job *sdk.Job) error {
		_ = s.handle(ctx, job)
		return nil
	})
	w.expect(t, sdk.Processed)
	w.expectReturn(t)

	r.end("finished within the grace")
	w = stopped(sdk.WorkOptions{Grace: time.Hour}, s.handle)
	s.result <- nil
	w.expect(t, sdk.Processed)
	w.expectReturn(t)
}

func TestStoppingABusyWorkerStrandsNoLease(t *testing.T) {
	r := newRig(t)
	sessions := make([]api.Session, 900)
	for i := range sessions {
		sessions[i] = chat(strconv.Itoa(i), "hello")
	}
	got(r.Admin.EndSessions(t.Context(), sessions)).must(t)
	for r.status().Pending > 0 && !t.Failed() {
		w := startWork(t, r.plugin, sdk.WorkOptions{Concurrency: 32}, succeed)
		next(t, w.reports)
		w.stop()
		w.expectReturn(t)
		same(t, "leases left", r.status().Leased, 0)
	}
	same(t, "processed", r.status().Processed, int64(len(sessions)))
}
