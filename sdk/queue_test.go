package sdk_test

import (
	"fmt"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func openInbox(client *sdk.Client) *sdk.Queue[int] {
	return sdk.OpenQueue[int](client, api.QueueOptions{})
}

// fill enqueues events whose payloads count from 0.
func fill(t testing.TB, inbox *sdk.Queue[int], lane string, ids ...string) {
	t.Helper()
	for i, id := range ids {
		got(inbox.Enqueue(t.Context(), id, i, sdk.EnqueueOptions{LaneKey: lane})).must(t)
	}
}

func TestQueueMethods(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	inbox := openInbox(r.plugin)
	fill(t, inbox, "", "a", "b", "c")

	a := got(inbox.ClaimNext(ctx, sdk.ClaimNextOptions[int]{})).must(t)
	same(t, "a second claim", got(inbox.Claim(ctx, "a", "")).must(t), nil)
	same(t, "refresh", got(inbox.RefreshClaim(ctx, a.Ref())).must(t), true)
	same(t, "release", got(inbox.Release(ctx, a.Ref(), sdk.ReleaseOptions{LastError: "boom"})).must(t), true)
	same(t, "complete with the old token", got(inbox.Complete(ctx, a.Ref(), nil)).must(t), false)
	same(t, "attempts", gather(inbox.Pending(ctx, sdk.PendingOptions{})).must(t)[0].Attempts, 1)

	same(t, "fail", got(inbox.Fail(ctx, api.EventRef{ID: "b"}, "bad", "why")).must(t), true)
	same(t, "the reason", gather(inbox.Failed(ctx)).must(t)[0].Reason, "bad")
	same(t, "the resubmitted payload", got(inbox.Resubmit(ctx, "b")).must(t).Record.Payload, 1)
	same(t, "delete", got(inbox.Delete(ctx, api.EventRef{ID: "b"})).must(t), true)

	same(t, "complete", got(inbox.Complete(ctx, api.EventRef{ID: "c"}, "done")).must(t), true)
	same(t, "the tombstone", string(got(inbox.Enqueue(ctx, "c", 0, sdk.EnqueueOptions{})).must(t).Record.Metadata), `"done"`)
	same(t, "pruned", got(inbox.Prune(ctx, api.PruneOptions{CompletedMaxEntries: new(int64(0))})).must(t), 1)
}

func TestQueueCallbacks(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	inbox := openInbox(r.plugin)
	fill(t, inbox, "", "a", "b", "c")
	options := sdk.ClaimNextOptions[int]{CandidateIDs: []string{"a", "b", "c"}, Lane: func(e *api.QueueEvent[int]) string { return fmt.Sprint(e.Payload / 2) }}
	same(t, "the saved lane", got(inbox.ClaimNext(ctx, options)).must(t).LaneKey, "0")
	same(t, "the next outside that lane", got(inbox.ClaimNext(ctx, options)).must(t).ID, "c")
	same(t, "a third", got(inbox.ClaimNext(ctx, options)).must(t), nil)

	same(t, "recovered", got(inbox.RecoverStaleClaims(ctx, 0, func(e *api.QueueEvent[int]) bool { return e.ID == "c" })).must(t), 1)
	same(t, "the claim that is left", gather(inbox.Claims(ctx)).must(t)[0].ID, "a")
	same(t, "recovered with no callback", got(inbox.RecoverStaleClaims(ctx, 0, nil)).must(t), 1)
}
