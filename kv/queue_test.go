package kv

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

func (r *rig) queue() handle { return handle{r, api.KindQueue, "{}"} }

func (h handle) records(method, members string, args ...any) []eventRecord {
	h.t.Helper()
	return decode[[]eventRecord](h.t, h.do(method, members, args...))
}

// take checks which events a drain's pass gets.
func (h handle) take(wantIDs, options string) []eventRecord {
	h.t.Helper()
	taken, ids := h.records("take", `"options":{"limit":99,"leaseMs":1000%s}`, options), []string{}
	for _, e := range taken {
		ids = append(ids, e.ID)
	}
	if got := strings.Join(ids, " "); got != wantIDs {
		h.t.Fatalf("took %q, want %q", got, wantIDs)
	}
	return taken
}

func (h handle) enqueue(lane string, ids ...string) {
	for _, id := range ids {
		h.do("enqueue", `"id":%q,"payload":0,"options":{"laneKey":%q}`, id, lane)
		h.now++
	}
}

func ref(e eventRecord) string { return fmt.Sprintf(`"id":%q,"token":%q`, e.ID, e.Claim.Token) }

func TestTakeGivesOneEventOfEachLane(t *testing.T) {
	q := newRig(t).queue()
	q.want(`"idle"`, "wait", "")
	q.enqueue("L", "c", "b", "a")
	q.enqueue("", "x", "y")
	q.want(`"ready"`, "wait", "")
	c := q.take("c x y", "")[0]
	q.take("", "")
	q.want(`"busy"`, "wait", "")

	for range 2 {
		q.want("true", "complete", `%s,"options":{"repeatable":true}`, ref(c))
	}
	q.want("false", "complete", `"id":"c","token":"other","options":{"repeatable":true}`)
	q.refuses(api.CodeStaleClaim, "renew", "%s", ref(c))
	a := q.take("a", `,"orderBy":"id"`)[0]
	q.do("refreshClaim", `%s,"options":{"freeLane":true}`, ref(a))
	q.take("b", "")
}

func TestFailuresBackOffAndThenFreeTheLane(t *testing.T) {
	q := newRig(t).queue()
	q.enqueue("L", "poison", "next")
	fail := func() {
		q.do("release", `%s,"options":{"lastError":"no","retry":{"maxMs":50000}}`, ref(q.take("poison", "")[0]))
	}
	for _, seconds := range []int64{1, 2, 4, 8, 16, 32, 50} {
		fail()
		if answer, _ := q.try("wait", ""); answer.WakeAt != q.now+seconds*1000 {
			t.Fatalf("the lane waits %d ms, want %d s", answer.WakeAt-q.now, seconds)
		}
		q.now += seconds*1000 - 1
		q.take("", "")
		q.now++
	}
	fail()
	q.take("next", "")
	if dead := q.records("listFailed", "")[0]; dead.Reason != api.ReasonRetryLimit || dead.Attempts != 8 || dead.Message != "no" {
		t.Errorf("the dead letter is %+v", dead)
	}
}

func TestCrashesCountTowardsDeadLettering(t *testing.T) {
	const policy = `,"retry":{"maxAttempts":2,"baseMs":5,"maxMs":5,"deadLetterMinAgeMs":3000}`
	q := newRig(t).queue()
	q.enqueue("L", "crasher", "next")
	for range 2 { // the second is at the limit, but too young
		q.take("crasher", policy)
		q.now += 1000
		q.take("", policy)
		q.now += 5
	}
	held := q.take("crasher", policy)[0]
	q.now += 999
	q.do("renew", "%s", ref(held))
	q.now += 999
	q.take("", policy)
	q.now++

	// Just after an outage, its worker still has time to come back.
	call, err := Parse(api.KindQueue, "take", []byte(`{"options":{"retry":{"maxAttempts":1}}}`))
	q.check(err)
	call.ReapFrom = q.now + 1
	q.check(q.Update(t.Context(), func(tx *store.Tx) error { _, err := call.Run(tx, q.owner, q.now); return err }))
	q.want("[]", "listFailed", "")

	q.take("next", policy)
	q.want("false", "complete", "%s", ref(held))
}

func TestCorruptEvents(t *testing.T) {
	q := newRig(t).queue()
	q.enqueue("", "claimed", "again", "bad", "good")
	q.do("claimNext", "")
	q.update(func(tx *store.Tx) {
		for _, id := range []string{"claimed", "again", "bad"} {
			tx.Save(ownedBy(tablePayloads, q.owner.Num).Name("default").Text(id), &cargo{payload: []byte("{")})
		}
	})
	if pending, claims := q.records("listPending", ""), q.records("listClaims", ""); len(pending) != 1 || !claims[0].Corrupt {
		t.Errorf("pending: %+v; claims: %+v", pending, claims)
	}
	q.enqueue("", "again")
	if e := decode[eventRecord](t, q.do("claimNext", "")); e.ID != "good" {
		t.Errorf("claimed %q", e.ID)
	}
	q.want("0", "recoverStaleClaims", `"options":{"claims":[{"id":"claimed","token":"old"}]}`)
	q.want("2", "recoverStaleClaims", "")
	if dead := q.records("listFailed", ""); len(dead) != 3 || slices.ContainsFunc(dead, func(e eventRecord) bool { return e.Reason != api.ReasonCorruptPayload }) {
		t.Errorf("the dead letters are %+v", dead)
	}
	if kind := decode[api.Resubmitted[any]](t, q.do("resubmit", `"id":"bad"`)).Kind; kind != "unrecoverable" {
		t.Errorf("resubmit answered %q", kind)
	}
}

// Whatever has happened, a drain gets exactly the first event of each lane without a claim, and nothing is left behind.
func TestLanesStayInStep(t *testing.T) {
	random, q := rand.New(rand.NewPCG(3, 4)), newRig(t).queue()
	for range 60 {
		for range 8 {
			q.now++
			id := fmt.Sprintf(`"id":"%d"`, random.IntN(15))
			if claims := q.records("listClaims", ""); len(claims) > 0 && random.IntN(2) == 0 {
				id = ref(claims[random.IntN(len(claims))])
			}
			methods := []string{"enqueue", "enqueue", "enqueue", "claim", "release", "release", "fail", "resubmit", "delete", "complete", "refreshClaim"}
			q.do(methods[random.IntN(len(methods))], `%s,"payload":1,"options":{"laneKey":"L%d"}`, id, random.IntN(4))
		}
		taken, want := map[string]bool{}, map[string]bool{}
		for _, e := range slices.Concat(q.records("listClaims", ""), q.records("listPending", "")) {
			if !taken[e.LaneKey] && e.Claim.Token == "" {
				want[e.ID] = true
			}
			taken[e.LaneKey] = true
		}
		got := map[string]bool{}
		for _, e := range q.records("take", `"options":{"limit":"all"}`) {
			got[e.ID] = true
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("took %v, want %v", got, want)
		}
		q.do("prune", `"options":{"completedMaxEntries":1}`)
	}
	q.do("recoverStaleClaims", "")
	q.do("prune", `"options":{"pendingMaxEntries":0,"completedMaxEntries":0,"failedMaxEntries":0}`)
	if rows := q.rows(); rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
}
