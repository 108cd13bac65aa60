package ledger

import "github.com/postlude-dev/postlude/store"

// tally is a consumer's running counts, so that no answer needs a scan.
type tally struct {
	Phases        [phaseCount]int64
	PinnedBytes   int64
	Failures      int64
	Lapses        int64
	LastLeasedAt  int64
	CooldownUntil int64
	Grants        int64 // its rows in tableGrants
}

func (t *tally) Fields(c *store.Codec) {
	for i := range t.Phases {
		store.Number(c, &t.Phases[i])
	}
	store.Number(c, &t.PinnedBytes)
	store.Number(c, &t.Failures)
	store.Number(c, &t.Lapses)
	store.Number(c, &t.LastLeasedAt)
	store.Number(c, &t.CooldownUntil)
	store.Number(c, &t.Grants)
}

func (t *tally) pending() (count int64) {
	for p := phaseReady; p <= phaseWithheld; p++ {
		count += t.Phases[p]
	}
	return count
}

func (t *tally) open() int64 { return t.pending() + t.Phases[phaseLeased] + t.Phases[phaseDead] }

func (l *Ledger) tally(consumer uint64) *tally { return l.tallies.get(l.tx, tableTallies, consumer) }

func (l *Ledger) changeTally(consumer uint64, change func(*tally)) {
	change(l.tallies.change(l.tx, tableTallies, consumer))
}

// totals are the running counts of the whole ledger.
type totals struct {
	Sessions, Works uint64 // the last numbers given
	StoredBytes     int64
	PinnedBytes     int64
	Uptime          int64
	OldestClaim     int64 // no open claim was created before this uptime
}

func (t *totals) Fields(c *store.Codec) {
	store.Number(c, &t.Sessions)
	store.Number(c, &t.Works)
	store.Number(c, &t.StoredBytes)
	store.Number(c, &t.PinnedBytes)
	store.Number(c, &t.Uptime)
	store.Number(c, &t.OldestClaim)
}

func (l *Ledger) totals() *totals { return l.allTotals.get(l.tx, tableTotals, 0) }

// changedTotals returns the totals for changing. The uptime is stored with them.
func (l *Ledger) changedTotals() *totals {
	t := l.allTotals.change(l.tx, tableTotals, 0)
	t.Uptime = max(t.Uptime, l.clock.Uptime)
	return t
}

// Uptime returns the stored uptime, from which a new writer counts on.
func (l *Ledger) Uptime() int64 { return l.totals().Uptime }
