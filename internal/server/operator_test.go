package server_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

func TestDeadLetters(t *testing.T) {
	r := start(t, "")
	r.endMany(3, "")
	claims := r.worker.claim(`{"limit": 3}`)
	for i, failure := range []string{"request 123456 timed out", "request 987654 timed out", "bad input"} {
		equal(t, r.worker.ack(claims[i], fmt.Sprintf(`{"kind": "failed", "error": %q, "retryable": false}`, failure)), api.StateDead)
	}
	group := call[api.DeadGroups](r.admin, "GET /v1/dlq/groups", "").Groups[0]
	equal(t, []any{group.Error, group.Count}, []any{"request # timed out", 2})
	list := "GET /v1/dlq?limit=1&error=" + url.QueryEscape(group.Error)
	page := call[api.DeadList](r.admin, list, "")
	page = call[api.DeadList](r.admin, list+"&after="+page.Next, "")
	equal(t, []string{page.Claims[0].Attempts[0].Error, page.Next}, []string{"request 987654 timed out", ""})
	equal(t, call[api.SessionInfo](r.as(`{"role": "host"}`), "GET /v1/sessions/s2", "").Claims[0].LastError, "")

	equal(t, call[api.Redriven](r.admin, "POST /v1/dlq/redrive", `{"consumerId": "p:k", "error": "bad"}`).Redriven, 1)
	again := r.worker.one(`{"limit": 3}`)
	equal(t, []any{again.WorkID, again.AttemptCount, r.worker.texts(again.Transcript)}, []any{claims[2].WorkID, 1, []string{"hello"}})
	equal(t, call[api.Discarded](r.admin, "POST /v1/dlq/discard", `{"consumerId": "p:k"}`).Discarded, 2)
	equal(t, []any{r.show("s0").Claims[0].State, r.show("s0").Pinned}, []any{api.StateReleased, false})
}

func TestBackfill(t *testing.T) {
	r := start(t, "")
	r.endMany(600, `"storeOnly": true,`)
	backfill := func(members string) api.Backfill {
		return call[api.Backfill](r.admin, "POST /v1/backfills", `{"consumerId": "p:k"`+members+`}`)
	}
	plan := backfill(`, "dryRun": true`)
	equal(t, []int64{plan.Sessions, r.counts().Pending}, []int64{600, 0})
	started := backfill("")
	equal(t, []int64{started.Sessions, started.Bytes, backfill("").Sessions}, []int64{600, plan.Bytes, 0})

	r.Restart()
	old := r.worker.one("")
	r.end("live", "", "a")
	equal(t, []string{old.SessionID, r.worker.one("").SessionID}, []string{"s0", "live"})
	r.worker.ack(old, processed)
	cancelled := call[api.Backfill](r.admin, "DELETE /v1/backfills/"+started.ID, "")
	equal(t, []int64{cancelled.Cancelled, cancelled.Open}, []int64{599, 0})
	equal(t, call[api.BackfillList](r.admin, "GET /v1/backfills", "").Backfills, []api.Backfill{cancelled})
	equal(t, r.worker.claim(""), nil)

	equal(t, backfill(`, "sessionIds": ["s0"]`).Sessions, 0)
	backfill(`, "sessionIds": ["s0"], "replay": true`)
	replay := r.worker.one("")
	equal(t, []any{replay.SessionID, replay.WorkID == old.WorkID}, []any{"s0", false})
}

func TestPluginLifeCycle(t *testing.T) {
	r := start(t, "")
	r.end("s", "", "a")
	r.admin.text("PATCH /v1/plugins/p", `{"enabled": false}`)
	r.install("p", consumer("k", ""), consumer("new", ""))
	equal(t, r.worker.claim(""), nil)
	r.admin.text("PATCH /v1/plugins/p", `{"enabled": true}`)
	c := r.worker.one(`{"limit": 9}`)
	equal(t, len(call[api.Self](r.worker, "GET /v1/self", "").Consumers), 2)

	r.admin.refused("PUT /v1/plugins/p", manifest("p"), api.CodeNeedsForce, "1 leased")
	r.admin.refused("DELETE /v1/plugins/p", "", api.CodeNeedsForce, "1 leased")
	r.worker.text("GET "+c.Transcript, "")
	equal(t, call[api.Removed](r.admin, "DELETE /v1/plugins/p?force=true", "").OpenClaims, 1)
	r.worker.refused("POST /v1/claims", "", api.CodeUnauthenticated, "revoked")
	equal(t, r.show("s").Claims[0].State, api.StateReleased)
	equal(t, call[api.PluginList](r.admin, "GET /v1/plugins", "").Plugins, nil)

	heir := r.install("p", consumer("k", ""))
	heir.refused(ackRoute(c), processed, api.CodeStaleClaim, "")
	r.end("t", "", "a")
	equal(t, heir.one(`{"limit": 9}`).SessionID, "t")
	equal(t, call[api.Plugin](r.admin, "GET /v1/plugins/p", "").Consumers, []string{"p:k"})
}

func TestConfigAppliesAtOnce(t *testing.T) {
	r := start(t, "")
	before := call[api.Config](r.admin, "GET /v1/config", "")
	r.admin.text("PATCH /v1/config", `{"claims": {"leaseMs": 77000}}`)
	r.end("s", "", "a")
	equal(t, r.worker.one("").LeaseMs, 77_000)
	equal(t, call[api.Config](r.admin, "PATCH /v1/config", `{"claims": null}`).Hash, before.Hash)
}
