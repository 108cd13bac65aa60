package sdk_test

import (
	"context"
	"iter"
	"strings"
	"sync"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

// bury makes a dead claim of a new session.
func (r *rig) bury(id string) {
	r.t.Helper()
	r.end(id)
	claim := got(r.plugin.Claim(r.t.Context(), api.ClaimRequest{WaitMs: 30_000})).must(r.t)[0]
	got(r.plugin.Renew(r.t.Context(), claim.ClaimID, api.Renewal{})).must(r.t)
	acked := got(r.plugin.Ack(r.t.Context(), claim.ClaimID, api.Ack{Kind: api.AckFailed, Error: "no", Retryable: new(false)})).must(r.t)
	same(r.t, "state", acked.State, api.StateDead)
}

func TestPluginsTokensAndConfig(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	same(t, "readiness", r.Admin.Ready(ctx), nil)
	const id = "@scope/other"
	installed := got(r.Admin.InstallPlugin(ctx, id, []byte(`{id: "@scope/other", sessionConsumers: [{effectKind: "e", subCursors: ["a"]}]}`), api.InstallOptions{StateAccess: new(false)})).must(t)
	same(t, "plugins", len(got(r.Admin.Plugins(ctx)).must(t)), 2)
	same(t, "state access", got(r.Admin.Plugin(ctx, id)).must(t).StateAccess, false)
	same(t, "state access", got(r.Admin.UpdatePlugin(ctx, id, api.PluginPatch{StateAccess: new(true)})).must(t).StateAccess, true)
	same(t, "paused", got(r.Admin.UpdateConsumer(ctx, installed.Consumers[0], api.ConsumerPatch{Paused: new(true)})).must(t).Paused, true)

	r.end("s")
	_ = got(r.Admin.RemovePlugin(ctx, id, api.RemoveOptions{})).mustFail(t, api.CodeNeedsForce)
	same(t, "claims removed", got(r.Admin.RemovePlugin(ctx, id, api.RemoveOptions{Force: true})).must(t).OpenClaims, 1)
	same(t, "consumers", len(got(r.Admin.Status(ctx)).must(t).Consumers), 1)

	patched := got(r.Admin.PatchConfig(ctx, []byte(`{"claims": {"leaseMs": 12345}}`))).must(t)
	same(t, "patched", strings.Contains(string(patched.Config), "12345"), true)
	same(t, "hash", got(r.Admin.Config(ctx)).must(t).Hash, patched.Hash)
}

func TestDeadLettersBackfillsAndPurge(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.bury("a")
	r.bury("b")
	same(t, "dead", len(gather(r.Admin.DeadLetters(ctx, api.DeadQuery{Page: api.Page{Limit: 1}})).must(t)), 2)
	same(t, "group", got(r.Admin.DeadLetterGroups(ctx, api.DeadFilter{})).must(t)[0].Count, 2)
	same(t, "redriven", got(r.Admin.Redrive(ctx, api.DeadFilter{ConsumerID: learnConsumer, SessionID: "a"})).must(t).Redriven, 1)
	same(t, "discarded", got(r.Admin.Discard(ctx, api.DeadFilter{ConsumerID: learnConsumer})).must(t).Discarded, 1)
	same(t, "pinned", strings.Join(got(r.Admin.Pins(ctx, []string{"a", "b"})).must(t).Pinned, ","), "a")

	backfill := got(r.Admin.Backfill(ctx, api.BackfillRequest{ConsumerID: learnConsumer, SessionIDs: []string{"b"}, Replay: true})).must(t)
	same(t, "backfill", got(r.Admin.Backfills(ctx)).must(t)[0].ID, backfill.ID)
	same(t, "cancelled", got(r.Admin.CancelBackfill(ctx, backfill.ID)).must(t).Cancelled, 1)
	same(t, "released", got(r.Admin.PurgeSession(ctx, "a")).must(t).Released, 1)
}

func follow[T any](t *testing.T, stream func(context.Context) iter.Seq2[T, error]) <-chan T {
	values := make(chan T, 100)
	var reader sync.WaitGroup
	reader.Go(func() {
		for value, err := range stream(t.Context()) {
			same(t, "error", err, nil)
			values <- value
		}
	})
	t.Cleanup(reader.Wait)
	return values
}

func TestNoticesOutliveARestart(t *testing.T) {
	r := newRig(t)
	notices := follow(t, func(ctx context.Context) iter.Seq2[api.Notice, error] {
		return r.plugin.Notices(ctx, api.NoticeQuery{})
	})
	r.end("a")
	same(t, "notice", next(t, notices).EffectKind, "learn")
	r.Restart()
	same(t, "notice", next(t, notices).EffectKind, "learn")
	_ = gather(r.plugin.WithToken("wrong").Notices(t.Context(), api.NoticeQuery{})).mustFail(t, api.CodeUnauthenticated)
}

func TestFollowedDiagnosticsOutliveARestart(t *testing.T) {
	r := newRig(t)
	pages := follow(t, func(ctx context.Context) iter.Seq2[api.Diagnostics, error] {
		return r.Admin.FollowDiagnostics(ctx, api.DiagnosticQuery{})
	})
	for _, id := range []string{"a", "b"} {
		r.bury(id)
		same(t, "session", next(t, pages).Events[0].SessionID, id)
		r.Restart()
	}
}
