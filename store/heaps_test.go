package store

import "testing"

func TestAHeapThatSlowsAScanIsCompactedAway(t *testing.T) {
	r := newRig(t)
	const deleted = 2 * slowHeap
	key := func(n uint64) Key { return Table('t').Uint(n) }
	r.update(func(tx *Tx) {
		for n := range uint64(deleted + 1) {
			tx.Set(key(n), nil)
		}
	})
	r.update(func(tx *Tx) {
		for n := range uint64(deleted) {
			tx.Delete(key(n))
		}
	})
	passed := func() (rows int) {
		check(t, r.View(t.Context(), func(tx *Tx) error {
			s := tx.scanner(Table('t'), Table('t').End(), false)
			defer s.close()
			if first, _ := s.next(); string(first) != string(key(deleted)) {
				t.Errorf("the first row is %x", first)
			}
			rows = s.passed()
			return nil
		}))
		return rows
	}
	before := passed()
	check(t, r.store.clearHeaps(t.Context()))
	if after := passed(); before < deleted || after > 1 {
		t.Errorf("the scan passed %d rows, and then %d", before, after)
	}
}
