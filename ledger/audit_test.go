package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

var background = context.Background()

// told is what a dispatcher would know from the effects alone.
type told struct {
	ready, leased map[Ref]bool
	diagnostics   []api.Diagnostic
}

func (t *told) follow(effects *Effects) {
	t.diagnostics = append(t.diagnostics, effects.Diagnostics...)
	for _, change := range effects.Changes {
		switch change.Kind {
		case BecameReady, BecameBacklog:
			t.ready[change.Ref] = true
		case Leased:
			t.leased[change.Ref] = true
		case LeaseEnded:
			delete(t.leased, change.Ref)
		}
	}
}

func sortedRefs(refs map[Ref]bool) []Ref {
	return slices.SortedFunc(maps.Keys(refs), func(a, b Ref) int { return cmp.Compare(a.Work, b.Work) })
}

type findings []error

func (f *findings) unless(holds bool, format string, args ...any) {
	if !holds {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

// audit recomputes every index, count and pin from the claims.
func audit(l *Ledger, told *told) error {
	var f findings
	claims := slices.Collect(l.claimsUnder(store.Table(tableClaims)))
	f.unless(uint64(len(claims)) == l.totals().Works, "%d of %d claims are left", len(claims), l.totals().Works)
	for _, c := range claims {
		live := slices.IndexFunc(c.History, func(a attempt) bool { return a.Result == resultLive })
		leased := c.Phase == phaseLeased
		f.unless(leased && live == len(c.History)-1 || !leased && live < 0, "%v in phase %d has live lease %d", c.ref, c.Phase, live)
		f.unless(leased == told.leased[c.ref], "the lease of %v was not reported", c.ref)
		f.unless(!c.Phase.leasable() || told.ready[c.ref], "%v became ready unannounced", c.ref)
		f.unless(!c.Phase.open() || c.Revision > c.session.PrunedThrough, "%v is open and its transcript is pruned", c.ref)
		f.unless(l.why(c) != "", "%v has no explanation", c.ref)
		if !c.Phase.leasable() {
			delete(told.ready, c.ref)
		}
	}
	auditIndexes(l, claims, &f)
	auditCounts(l, claims, &f)
	auditOrder(l, claims, &f)
	return errors.Join(f...)
}

func auditIndexes(l *Ledger, claims []*claim, f *findings) {
	want, have := map[string]bool{}, map[string]bool{}
	for _, c := range claims {
		byPhase, byCause := c.indexKeys(c.standing)
		want[string(byPhase)], want[string(byCause)] = true, true
		for _, t := range turnsInOrder {
			if key := c.turnKey(tableTurns, t); c.Turns&t != 0 {
				want[string(key)] = true
				f.unless(slices.Equal(l.tx.Get(key), c.rank(t)), "%v holds turn %d that is another's", c.ref, t)
			}
		}
	}
	delete(want, "")
	for _, table := range []byte{tablePhases, tableLaneReady, tableDue, tableWaiters, tableTurns} {
		for key := range l.tx.Scan(store.Table(table)) {
			have[string(key)] = true
		}
	}
	f.unless(maps.Equal(want, have), "the indexes have %d rows, and the claims need %d", len(have), len(want))
}

func auditCounts(l *Ledger, claims []*claim, f *findings) {
	phases, bytes := map[uint64][phaseCount]int64{}, map[uint64]int64{}
	pins, backfills := map[uint64]int{}, map[uint64]int64{}
	for _, c := range claims {
		counts := phases[c.ref.Consumer]
		counts[c.Phase]++
		if phases[c.ref.Consumer] = counts; c.Phase.open() {
			bytes[c.ref.Consumer] += c.Bytes
			pins[c.ref.Session]++
			backfills[c.Backfill]++
		}
	}
	for num := range l.Catalog().byNum {
		t := l.tally(num)
		f.unless(t.Phases == phases[num] && t.PinnedBytes == bytes[num], "consumer %d counts %+v, and has %v", num, t, phases[num])
	}
	for num := range l.lastSerial(tableBackfills) {
		f.unless(l.progress(num+1).Open == backfills[num+1], "backfill %d miscounts its claims", num+1)
	}
	var stored, pinned int64
	for num := range l.totals().Sessions {
		s, size := l.session(num+1), int64(0)
		for _, r := range l.revisions(s, s.Revision) {
			size += r.Content.Size
		}
		f.unless(s.Pins == pins[s.Num] && s.Bytes == size, "session %+v has %d pins and %d bytes", s, pins[s.Num], size)
		if stored += size; s.Pins > 0 {
			pinned += size
		}
	}
	f.unless(l.totals().StoredBytes == stored && l.totals().PinnedBytes == pinned, "totals %+v, want %d and %d", l.totals(), stored, pinned)
}

// auditOrder finds a claim that could be leased out of turn.
func auditOrder(l *Ledger, claims []*claim, f *findings) {
	if job, _ := l.tx.First(store.Table(tableJobs)); job != nil {
		return
	}
	for _, c := range claims {
		for _, other := range claims {
			if c == other || c.ref.Consumer != other.ref.Consumer || !other.Phase.active() {
				continue
			}
			if c.session == other.session {
				f.unless(c.Phase != phaseLeased || other.Phase != phaseLeased, "%v and %v are leased together", c.ref, other.ref)
				f.unless(!c.Phase.leasable() || other.Phase != phaseLeased && c.ref.Work < other.ref.Work, "%v overtakes %v in its session", c.ref, other.ref)
			} else if c.Phase.leasable() && c.consumer.Declared.Ordered && c.session.LaneToken == other.session.LaneToken && other.Awaits != sessionTurn {
				// A lease from before the consumer was ordered holds no turn.
				behind := other.Phase == phaseBlocked && slices.Compare(c.rank(laneTurn), other.rank(laneTurn)) < 0
				f.unless(behind || other.Phase == phaseLeased && other.Turns&laneTurn == 0, "%v overtakes %v in its lane", c.ref, other.ref)
			}
		}
	}
}
