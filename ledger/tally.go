package ledger

import (
	"github.com/postlude-dev/postlude/pack"
)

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

func (t *tally) Fields(c *pack.Codec) {
	for i := range t.Phases {
		pack.Number(c, &t.Phases[i])
	}
	pack.Number(c, &t.PinnedBytes)
	pack.Number(c, &t.Failures)
	pack.Number(c, &t.Lapses)
	pack.Number(c, &t.LastLeasedAt)
	pack.Number(c, &t.CooldownUntil)
	pack.Number(c, &t.Grants)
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

func (t *totals) Fields(c *pack.Codec) {
	pack.Number(c, &t.Sessions)
	pack.Number(c, &t.Works)
	pack.Number(c, &t.StoredBytes)
	pack.Number(c, &t.PinnedBytes)
	pack.Number(c, &t.Uptime)
	pack.Number(c, &t.OldestClaim)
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
