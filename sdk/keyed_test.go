package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func retained[T any](t testing.TB, client *sdk.Client, namespace string) *sdk.Keyed[T] {
	t.Helper()
	return got(sdk.OpenKeyed[T](client, api.KeyedOptions{Namespace: namespace, Retention: api.Retained})).must(t)
}

func succeeds(t testing.TB, err error) {
	t.Helper()
	got(0, err).must(t)
}

func stored[T comparable](t testing.TB, store *sdk.Keyed[T], key string) T {
	t.Helper()
	value, found, err := store.Lookup(t.Context(), key)
	if err != nil || !found {
		t.Fatalf("%q is not there (%v)", key, err)
	}
	return value
}

func increment(old int, _ bool) (int, error) { return old + 1, nil }

func TestKeyedMethods(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	cache := got(sdk.OpenKeyed[string](r.plugin, api.KeyedOptions{Namespace: "cache", MaxEntries: new(int64(10))})).must(t)
	succeeds(t, cache.Register(ctx, "a", "one"))
	succeeds(t, cache.Register(ctx, "b", "two", sdk.TTL(time.Hour)))
	same(t, "a second registerIfAbsent", got(cache.RegisterIfAbsent(ctx, "a", "other")).must(t), false)
	_ = got(0, cache.Register(ctx, "a", "one", sdk.TTL(0))).mustFail(t, api.CodeStateInvalidInput)

	same(t, "lookupMany", fmt.Sprint(got(cache.LookupMany(ctx, []string{"b", "c"})).must(t)), "[{two true <nil>} { false <nil>}]")
	last := got(cache.EntriesInKeyRange(ctx, api.KeyRange{Start: "a", End: "z", Limit: 1, Order: "desc"})).must(t)[0]
	same(t, "b's TTL", last.ExpiresAt-last.CreatedAt, time.Hour.Milliseconds())
	same(t, "deleteIfEqual of another value", got(cache.DeleteIfEqual(ctx, "b", "one")).must(t), false)
	same(t, "consume", fmt.Sprintln(cache.Consume(ctx, "b")), "two true <nil>\n")

	history := retained[string](t, r.plugin, "history")
	same(t, "moved", got(history.MoveEntriesFrom(ctx, "cache", []api.Move{{SourceKey: "a", TargetKey: "kept"}})).must(t), 1)
	same(t, "what is left", got(cache.Count(ctx)).must(t), 0)
	r.Restart()
	seen := got(history.Observe(ctx, "kept")).must(t)
	same(t, "the value after a restart", seen.Value, "one")
	remove := sdk.Intent[string]{Delete: true}
	same(t, "a delete", got(history.CompareAndApply(ctx, "kept", seen.Comparison, remove)).must(t).Status, api.Applied)
	same(t, "a second one", got(history.CompareAndApply(ctx, "kept", seen.Comparison, remove)).must(t).Status, api.Conflicted)
}

func TestValuesKeepOrderAndBigNumbers(t *testing.T) {
	const value = `{"z":12345678901234567890123,"a":[1.10,"<é>"]}`
	store := retained[jsontext.Value](t, newRig(t).plugin, "raw")
	succeeds(t, store.Register(t.Context(), "k", jsontext.Value(value)))
	same(t, "the value", string(got(store.Observe(t.Context(), "k")).must(t).Value), value)
}

// The values outgrow a batch's answer and a page, and neither shows.
func TestLargeValuesFromManyCallers(t *testing.T) {
	store, value := retained[string](t, newRig(t).plugin, "large"), strings.Repeat("x", 1<<20-2)
	for i := range 6 {
		succeeds(t, store.Register(t.Context(), fmt.Sprint(i), value))
	}
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() { same(t, "the length", len(stored(t, store, "0")), len(value)) })
	}
	callers.Wait()
	same(t, "the entries", len(gather(store.Entries(t.Context())).must(t)), 6)
}

func TestUpdateRetriesConflictsOnly(t *testing.T) {
	r := newRig(t)
	counter := retained[int](t, r.plugin, "counter")
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() { got(counter.Update(t.Context(), "n", increment)).must(t) })
	}
	callers.Wait()
	same(t, "the total", stored(t, counter, "n"), 16)

	var requests atomic.Int64
	losing := r.through(r.pluginToken(), func(w http.ResponseWriter, req *http.Request, gateway http.Handler) {
		if requests.Add(1) == 2 {
			gateway.ServeHTTP(httptest.NewRecorder(), req)
			panic(http.ErrAbortHandler)
		}
		gateway.ServeHTTP(w, req)
	})
	_ = got(retained[int](t, losing, "counter").Update(t.Context(), "n", increment)).mustFail(t, api.CodeOutcomeUnknown)
	same(t, "the total after a lost answer", stored(t, counter, "n"), 17)
}

func TestStagedWritesCommitOncePerClaim(t *testing.T) {
	const sessions = 24
	r := newRig(t)
	totals := retained[int](t, r.plugin, "totals")
	succeeds(t, totals.Register(t.Context(), "doomed", 0))
	for i := range sessions {
		r.end(fmt.Sprint(i))
	}
	var runs atomic.Int64
	startWork(t, r.plugin, sdk.WorkOptions{Concurrency: 8, UntilIdle: true}, func(ctx context.Context, job *sdk.Job) error {
		runs.Add(1)
		staged := totals.OnAck(job)
		staged.Delete("doomed")
		err := errors.Join(staged.Add("added", 1), staged.Update(ctx, "updated", increment), staged.Register("attempt", job.AttemptCount))
		if job.AttemptCount == 1 {
			return errors.New("the first attempt fails")
		}
		return err
	}).expectReturn(t)
	same(t, "added", stored(t, totals, "added"), sessions)
	same(t, "updated", stored(t, totals, "updated"), sessions)
	same(t, "the attempt", stored(t, totals, "attempt"), 2)
	same(t, "the entries", got(totals.Count(t.Context())).must(t), 3)
	same(t, "the handler's runs, which conflicts do not add to", runs.Load(), 2*sessions)
}

func TestViewsEndWithTheirClaim(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.end("s")
	claim := got(r.plugin.Claim(ctx, api.ClaimRequest{WaitMs: 30_000})).must(t)[0]
	store := retained[int](t, r.plugin, "n")
	view := store.WithClaim(claim.ClaimID)
	succeeds(t, view.Register(ctx, "k", 1))
	got(r.plugin.Ack(ctx, claim.ClaimID, api.Ack{Kind: api.AckProcessed})).must(t)

	_ = got(0, view.Register(ctx, "k", 2)).mustFail(t, api.CodeStaleClaim)
	_ = got(view.Count(ctx)).mustFail(t, api.CodeStaleClaim)
	_ = got(0, openFiles(t, r.plugin).WithClaim(claim.ClaimID).Register(ctx, "k", strings.NewReader("x"), "")).mustFail(t, api.CodeStaleClaim)
	_ = got(openInbox(r.plugin).WithClaim(claim.ClaimID).Enqueue(ctx, "k", 1, sdk.EnqueueOptions{})).mustFail(t, api.CodeStaleClaim)
	same(t, "the value", stored(t, store, "k"), 1)
}

func TestStateBelongsToOneInstallation(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	store := retained[int](t, r.plugin, "n")
	succeeds(t, store.Register(ctx, "k", 1))
	same(t, "another plugin's entries", got(retained[int](t, r.Install(`{id: "other"}`), "n").Count(ctx)).must(t), 0)
	_ = got(retained[int](t, r.Admin, "n").Count(ctx)).mustFail(t, api.CodeForbidden)

	plugin := got(r.Admin.UpdatePlugin(ctx, "learner", api.PluginPatch{StateAccess: new(false)})).must(t)
	same(t, "the storage", plugin.Storage, api.StorageUse{KeyedRows: 1, KeyedBytes: 2})
	_ = got(store.Count(ctx)).mustFail(t, api.CodeTrustRefused)
	_ = got(openFiles(t, r.plugin).Lookup(ctx, "k")).mustFail(t, api.CodeTrustRefused)
	_ = got(0, openInbox(r.plugin).Drain(ctx, sdk.DrainOptions[int]{}, func(context.Context, *sdk.Delivery[int]) error { return nil })).mustFail(t, api.CodeTrustRefused)

	got(r.Admin.RemovePlugin(ctx, "learner", api.RemoveOptions{Force: true})).must(t)
	same(t, "a new installation's entries", got(retained[int](t, r.Install(`{id: "learner"}`), "n").Count(ctx)).must(t), 0)
}

// BenchmarkKeyed has 64 callers share a client, with 200-byte values over 10,000 keys. Every write is fsynced.
func BenchmarkKeyed(b *testing.B) {
	const callers, keys = 64, 10_000
	store := got(sdk.OpenKeyed[string](newRig(b).plugin, api.KeyedOptions{Namespace: "bench", MaxEntries: new(int64(keys))})).must(b)
	value := strings.Repeat("v", 198)
	share := func(b *testing.B, calls int, call func(key string) error) {
		var (
			made    atomic.Int64
			running sync.WaitGroup
		)
		for range callers {
			running.Go(func() {
				for i := made.Add(1); i <= int64(calls); i = made.Add(1) {
					if err := call(fmt.Sprint("key-", i*7919%keys)); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		running.Wait()
	}
	write := func(key string) error { return store.Register(b.Context(), key, value) }
	share(b, keys, write)
	b.Run("register", func(b *testing.B) {
		share(b, b.N, write)
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
	})
	b.Run("lookup", func(b *testing.B) {
		share(b, b.N, func(key string) error {
			if _, found, err := store.Lookup(b.Context(), key); !found {
				return errors.Join(err, errors.New("not found"))
			}
			return nil
		})
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "lookups/s")
	})
}
