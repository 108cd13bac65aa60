package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
	"github.com/postlude-dev/postlude/store/storetest"
)

var (
	sessionIDs = rapid.SampledFrom([]string{"a", "b", "c", "d", "e"})
	acks       = rapid.SampledFrom([]api.Ack{
		{Kind: api.AckProcessed},
		{Kind: api.AckFailed, Error: "again"},
		{Kind: api.AckFailed, Error: "never", Retryable: new(false)},
		{Kind: api.AckDeferred},
		{Kind: api.AckDeferred, RetryAfterMs: 70, Cooldown: true},
	})
)

// model remembers what was sent and granted, to say what each answer must be.
type model struct {
	*bench
	revisions map[string][]string // by session
	purged    map[string]bool
	grants    []api.Claim
	latest    map[string]string  // by work id: its last claim id
	acked     map[string]api.Ack // by claim id
	backfills []string
}

func TestRandomHistories(t *testing.T) {
	s := storetest.Open(t)
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			bench: newBench(t, s), revisions: map[string][]string{}, purged: map[string]bool{},
			latest: map[string]string{}, acked: map[string]api.Ack{},
		}
		m.check(s.Update(background, func(tx *store.Tx) error {
			for table := byte('a'); table <= 'z'; table++ {
				tx.DeletePrefix(store.Table(table))
			}
			return nil
		}))
		m.configure(`{"claims": {"leaseMs": 100, "maxAttempts": 2, "retryBaseMs": 20}, "retention": {"pruneAfterMs": 150, "backstopMs": 900}}`)
		m.upgrade(t)
		common := []func(*rapid.T){m.endSession, m.endSession, m.claim, m.claim, m.claim, m.answer, m.answer, m.wait}
		rare := []func(*rapid.T){m.upgrade, m.changeDead, m.changeDead, m.backfill, m.cancel, m.purge, m.indexLanes}
		actions := map[string]func(*rapid.T){}
		for i, action := range slices.Concat(common, common, rare) {
			actions[fmt.Sprint(i)] = action
		}
		t.Repeat(actions)
		m.drain()
	})
}

func (m *model) upgrade(t *rapid.T) {
	var consumers []string
	for _, kind := range []string{"j", "k"}[rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "dropped"):] {
		consumers = append(consumers, fmt.Sprintf(`{effectKind: %q, consumeLanes: [%q], ordered: %t, enabled: %t, consumeScopes: [%s]}`, kind,
			rapid.SampledFrom([]string{"*", "*", ""}).Draw(t, "lanes"), rapid.Bool().Draw(t, "ordered"),
			rapid.IntRange(0, 5).Draw(t, "enabled") < 5, rapid.SampledFrom([]string{`"s"`, ``}).Draw(t, "scopes")))
	}
	m.install(strings.Join(consumers, ","))
}

func (m *model) endSession(t *rapid.T) {
	id := sessionIDs.Draw(t, "session")
	header := api.SessionHeader{SessionID: id, LaneID: new(rapid.SampledFrom([]string{"", "x:dm:1", "x:direct:1"}).Draw(t, "lane"))}
	if header.StoreOnly = rapid.IntRange(0, 6).Draw(t, "storeOnly") == 6; rapid.IntRange(0, 9).Draw(t, "scoped") == 9 {
		header.Scopes = []string{"s"}
	}
	text := rapid.StringMatching(`[xy]{1,5}`).Draw(t, "text")
	ended, err := m.end(header, text)
	if m.purged[id] && api.CodeOf(err) == api.CodePurged {
		return
	}
	m.check(err)
	duplicate := slices.ContainsFunc(m.revisions[id], func(old string) bool { return strings.HasPrefix(old, text) })
	if !duplicate {
		m.revisions[id] = append(m.revisions[id], text)
	}
	if m.purged[id] || ended.Duplicate != duplicate || ended.Revision != len(m.revisions[id]) {
		t.Fatalf("%q after %q: %+v", text, m.revisions[id], ended)
	}
}

// claim follows any hint that a dispatcher could hold: an offer or a redelivery.
func (m *model) claim(t *rapid.T) {
	refs := append(sortedRefs(m.told.ready), sortedRefs(m.told.leased)...)
	if len(refs) == 0 {
		return
	}
	ref := rapid.SampledFrom(refs).Draw(t, "claim")
	var decision Decision
	m.do(func(l *Ledger) error { decision = l.Lease(ref, &api.ClaimRequest{}); return nil })
	if decision.Verdict != Granted {
		return
	}
	c := decision.Claim
	for _, old := range m.grants {
		if _, ended := m.acked[old.ClaimID]; old.WorkID == c.WorkID && !ended && old.LeaseExpiresAt > m.clock.Now {
			t.Fatalf("%s has two holders", c.WorkID)
		}
	}
	m.grants, m.latest[c.WorkID] = append(m.grants, c), c.ClaimID
	m.view(func(l *Ledger) error {
		spans, err := l.ClaimTranscript(pluginID, c.ClaimID, 0)
		if got, want := textOf(l, spans), m.revisions[c.SessionID][c.Revision-1][c.FromSeq-1:c.ToSeq]; err == nil && got != want {
			return fmt.Errorf("the transcript is %q, want %q", got, want)
		}
		return err
	})
}

func (m *model) answer(t *rapid.T) {
	if len(m.grants) == 0 {
		return
	}
	c := m.grants[len(m.grants)-1-rapid.IntRange(0, min(len(m.grants)-1, 4)).Draw(t, "grant")]
	ack := acks.Draw(t, "ack")
	first, repeated := m.acked[c.ClaimID]
	var reachable, open bool
	m.view(func(l *Ledger) error {
		found, _, err := l.findAttempt(pluginID, c.ClaimID)
		reachable, open = err == nil, err == nil && found.Phase.open()
		return nil
	})
	want := open && m.latest[c.WorkID] == c.ClaimID
	if repeated {
		want = reachable && first.Kind == ack.Kind && first.Error == ack.Error && first.Cooldown == ack.Cooldown
	}
	if _, err := m.ack(c.ClaimID, ack); want && err != nil || !want && api.CodeOf(err) != api.CodeStaleClaim {
		t.Fatalf("ack %+v: %v; want it to count: %t", ack, err, want)
	} else if want {
		m.acked[c.ClaimID] = ack
	}
}

// wait sometimes leaves the sweep late.
func (m *model) wait(t *rapid.T) {
	if ms := rapid.Int64Range(1, 160).Draw(t, "ms"); rapid.Bool().Draw(t, "swept") {
		m.pass(ms)
	} else {
		m.clock.Now += ms
	}
}

func (m *model) changeDead(t *rapid.T) {
	change := rapid.SampledFrom([]func(*Ledger, *DeadWalk) (int, error){(*Ledger).Redrive, (*Ledger).Redrive, (*Ledger).Discard}).Draw(t, "change")
	m.do(func(l *Ledger) error {
		return dropResult(change(l, &DeadWalk{Filter: api.DeadFilter{ConsumerID: "p:k"}}))
	})
}

func (m *model) backfill(t *rapid.T) {
	m.backfills = append(m.backfills, m.startBackfill(rapid.Bool().Draw(t, "replay")))
}

func (b *bench) startBackfill(replay bool) (id string) {
	b.do(func(l *Ledger) error {
		plan, err := l.PlanBackfill(&api.BackfillRequest{ConsumerID: "p:k", Replay: replay})
		if err == nil {
			id = l.StartBackfill(plan)
		}
		return err
	})
	return id
}

func (m *model) cancel(t *rapid.T) {
	if len(m.backfills) > 0 {
		id := rapid.SampledFrom(m.backfills).Draw(t, "backfill")
		m.do(func(l *Ledger) error { return l.CancelBackfill(id) })
	}
}

func (m *model) purge(t *rapid.T) {
	if id := sessionIDs.Draw(t, "session"); id > "c" && m.revisions[id] != nil {
		m.purged[id] = true
		m.do(func(l *Ledger) error { return dropResult(l.Purge(id)) })
	}
}

func (m *model) indexLanes(t *rapid.T) {
	m.do(func(l *Ledger) error {
		l.IndexLanes(l.Catalog().Consumers[0].Num)
		return nil
	})
}

// drain works all that is left. Only dead claims may stay, until the backstop.
func (m *model) drain() {
	m.configure(`{"retention": {"backstopMs": 100000}}`)
	m.install(`{effectKind: "j", consumeLanes: ["*"], consumeScopes: ["s"], ordered: true}, {effectKind: "k", consumeLanes: ["*"], consumeScopes: ["s"]}`)
	m.pass(1000)
	for decision := m.lease(); decision.Verdict == Granted; decision = m.lease() {
		m.settle(decision.Claim, api.Ack{Kind: api.AckProcessed})
	}
	for id := range m.revisions {
		for _, c := range m.session(id).Claims {
			reported := slices.ContainsFunc(m.told.diagnostics, func(d api.Diagnostic) bool { return d.WorkID == c.WorkID })
			if c.State == api.StatePending || c.State == api.StateLeased || !reported && (c.State == api.StateDead || c.Why == releaseReasons[byBackstop]) {
				m.t.Fatalf("stranded or unreported: %+v", c)
			}
		}
	}
	m.pass(100_000)
	m.view(func(l *Ledger) error {
		if status := l.Status(); status.StoredBytes != 0 {
			return fmt.Errorf("text outlives the backstop: %+v", status)
		}
		return nil
	})
}
