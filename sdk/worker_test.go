package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func succeed(context.Context, *sdk.Job) error { return nil }

func TestResults(t *testing.T) {
	r := newRig(t)
	write := func(w api.Write) sdk.Handler {
		w.Store, w.Key = api.KeyedOptions{Namespace: "n", Retention: api.Retained}, "k"
		return func(_ context.Context, job *sdk.Job) error { job.Write(w); return nil }
	}
	give := func(err error) sdk.Handler { return func(context.Context, *sdk.Job) error { return err } }
	for name, test := range map[string]struct {
		first    sdk.Handler // the second delivery succeeds
		endings  string
		attempts int
		lastLine string
	}{
		"success":   {succeed, "processed", 1, ""},
		"failure":   {give(errors.New(strings.Repeat("é", api.MaxBodyBytes) + "\nno")), "failed processed", 2, "no"},
		"permanent": {give(fmt.Errorf("so: %w", sdk.Permanent(errors.New("never")))), "failed", 1, "so: never"},
		"deferral":  {give(sdk.Defer(time.Millisecond)), "deferred processed", 1, ""},
		"panic":     {func(context.Context, *sdk.Job) error { panic("oh") }, "failed processed", 2, "panic: oh"},
		"goexit":    {func(context.Context, *sdk.Job) error { runtime.Goexit(); return nil }, "failed processed", 2, "the handler called runtime.Goexit"},
		"write":     {write(api.Write{Op: api.OpRegister, Value: jsontext.Value(`1`)}), "processed", 1, ""},
		"bad write": {write(api.Write{Op: "shred"}), "failed processed", 2, "the handler's writes were refused"},
		"not JSON":  {write(api.Write{Op: api.OpRegister, Value: jsontext.Value(`{`)}), "failed processed", 2, "the handler's writes were refused"},
	} {
		r.end(name)
		handler := test.first
		w := startWork(t, r.plugin, sdk.WorkOptions{UntilIdle: true}, func(ctx context.Context, job *sdk.Job) error {
			defer func() { handler = succeed }()
			return handler(ctx, job)
		})
		w.expectReturn(t)
		var endings []string
		for len(w.reports) > 0 {
			endings = append(endings, string((<-w.reports).Ending))
		}
		claim := r.claimOf(name)
		same(t, name+": endings", strings.Join(endings, " "), test.endings)
		same(t, name+": attempts", claim.AttemptCount, test.attempts)
		if failure := claim.Attempts[0].Error; !strings.HasPrefix(failure[strings.LastIndex(failure, "\n")+1:], test.lastLine) {
			t.Errorf("%s: the error is %q, want a last line of %q", name, failure, test.lastLine)
		}
	}
}

func TestAConflictReleasesTheClaim(t *testing.T) {
	r := newRig(t)
	r.end("s")
	options := api.KeyedOptions{Namespace: "n", Retention: api.Retained}
	store := got(sdk.OpenKeyed[int](r.plugin, options)).must(t)
	deliveries := 0
	w := startWork(t, r.plugin, sdk.WorkOptions{}, func(ctx context.Context, job *sdk.Job) error {
		seen, err := store.Observe(ctx, "k")
		if deliveries++; deliveries == 1 && err == nil {
			err = store.Register(ctx, "k", 10)
		}
		job.Write(api.Write{Store: options, Op: api.OpAdd, Key: "k", Value: jsontext.Value(`1`), Comparison: seen.Comparison})
		return err
	})
	same(t, "code", api.CodeOf(w.expect(t, sdk.Released).Err), api.CodeConflict)
	same(t, "attempt", w.expect(t, sdk.Processed).Claim.AttemptCount, 1)
	same(t, "value", got(store.Observe(t.Context(), "k")).must(t).Value, 11)
}

func TestCooldownHoldsTheConsumer(t *testing.T) {
	r := newRig(t)
	r.end("a", "b")
	w := startWork(t, r.plugin, sdk.WorkOptions{}, func(context.Context, *sdk.Job) error { return sdk.Cooldown(time.Hour) })
	w.expect(t, sdk.Deferred)
	same(t, "claims", len(got(r.plugin.Claim(t.Context(), api.ClaimRequest{})).must(t)), 0)
	same(t, "attempts", len(r.claimOf("b").Attempts), 0)
}

func TestClaimsOnlyIntoFreeSlots(t *testing.T) {
	r := newRig(t)
	r.end("a", "b", "c", "d", "e")
	started, finish := make(chan bool, 5), make(chan bool)
	w := startWork(t, r.plugin, sdk.WorkOptions{Concurrency: 3, UntilIdle: true}, func(ctx context.Context, _ *sdk.Job) error {
		started <- true
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return nil
	})
	for range 3 {
		next(t, started)
	}
	same(t, "leased", r.status().Leased, 3)
	finish <- true
	next(t, started)
	same(t, "pending", r.status().Pending, 1)
	close(finish)
	w.expectReturn(t)
	same(t, "processed", r.status().Processed, 5)
}

func TestTranscriptsComeInlineOrByTheRoute(t *testing.T) {
	r := newRig(t)
	for id, text := range map[string]string{"small": "a\nb", "large": strings.Repeat("x", api.MaxInlineBytes+1)} {
		session := chat(id, text, "thanks")
		session.Entries = append(session.Entries, api.Entry{Role: api.RoleTool, Text: "left out"})
		got(r.Admin.EndSession(t.Context(), session)).must(t)
	}
	var reads atomic.Int64
	client := r.through(r.pluginToken(), func(w http.ResponseWriter, req *http.Request, gateway http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/transcript") {
			reads.Add(1)
		}
		gateway.ServeHTTP(w, req)
	})
	w := startWork(t, client, sdk.WorkOptions{View: api.ViewConversation}, func(ctx context.Context, job *sdk.Job) error {
		body, err := job.OpenTranscript(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		text, entries := got(io.ReadAll(body)), gather(job.ReadTranscript(ctx))
		same(t, "lines", strings.Count(string(text.value), "\n"), 2)
		same(t, "entries", len(entries.value), 2)
		return errors.Join(text.err, entries.err)
	})
	w.expect(t, sdk.Processed)
	w.expect(t, sdk.Processed)
	same(t, "reads of the route", reads.Load(), 2)
}

func TestUntilIdleWaitsOnlyForWhatItServes(t *testing.T) {
	r := newRig(t)
	two := r.Install(`{id: "two", sessionConsumers: [{effectKind: "a"}, {effectKind: "b"}]}`)
	r.end("s")
	held := got(two.Claim(t.Context(), api.ClaimRequest{EffectKind: "a"})).must(t)[0]
	startWork(t, two, sdk.WorkOptions{EffectKind: "b", UntilIdle: true}, succeed).expectReturn(t)

	w := startWork(t, two, sdk.WorkOptions{UntilIdle: true}, succeed)
	got(two.Ack(t.Context(), held.ClaimID, api.Ack{Kind: api.AckDeferred, RetryAfterMs: 50})).must(t)
	w.expect(t, sdk.Processed)
	w.expectReturn(t)

	startWork(t, r.Install(`{id: "none"}`), sdk.WorkOptions{UntilIdle: true}, succeed).expectReturn(t)
}

func TestWorkRefusesWhatWaitingCannotCure(t *testing.T) {
	r := newRig(t)
	for _, options := range []sdk.WorkOptions{
		{Concurrency: -1}, {Lease: -1}, {View: "some"}, {UntilIdle: true, LaneID: new("")},
		{EffectKind: "typo"}, {EffectKind: "typo", UntilIdle: true},
	} {
		same(t, fmt.Sprintf("%+v", options), api.CodeOf(r.plugin.Work(t.Context(), options, succeed)), api.CodeInvalidInput)
	}
	same(t, "an admin's token", api.CodeOf(r.Admin.Work(t.Context(), sdk.WorkOptions{UntilIdle: true}, succeed)), api.CodeForbidden)

	token := got(r.Admin.CreateToken(t.Context(), api.TokenRequest{Role: api.TokenPlugin, Plugin: "learner"})).must(t)
	r.end("s")
	w := startWork(t, r.plugin.WithToken(token.Token), sdk.WorkOptions{}, func(ctx context.Context, _ *sdk.Job) error {
		return got(r.Admin.RevokeToken(ctx, token.ID)).err
	})
	same(t, "a revoked token", api.CodeOf(next(t, w.result)), api.CodeUnauthenticated)
}
