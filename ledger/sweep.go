package ledger

import (
	"fmt"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/store"
)

// AdmitDue takes one step's worth of claims whose time has come, and returns
// when the next is due, or 0.
func (l *Ledger) AdmitDue() (nextDue int64) {
	admitted := 0
	for c := range l.claimsOf(l.tx.Scan(store.Table(tableDue)), refAtEnd) {
		if admitted++; c.NotBefore > l.clock.Now || admitted > stepRows {
			return c.NotBefore
		}
		l.admit(c)
	}
	return 0
}

// Sweep takes one step of the backstop, of pruning and of expiry, and reports
// whether more is due. Its cost follows what is due, and with nothing pinned
// and nothing due it writes nothing.
func (l *Ledger) Sweep() (more bool) {
	if l.totals().PinnedBytes > 0 {
		l.changedTotals()
	}
	backstop, prune, expire := l.backstop(), l.prune(), kv.Sweep(l.tx, l.clock.Now)
	return backstop || prune || expire
}

// backstop releases the claims that have been open too long, but no live lease.
func (l *Ledger) backstop() (more bool) {
	limitMs, totals := l.Catalog().Runtime.Retention.BackstopMs, l.totals()
	cutoff := l.clock.Uptime - limitMs
	if totals.PinnedBytes == 0 || totals.OldestClaim > cutoff {
		return false
	}
	oldest, released := l.clock.Uptime, 0
	for _, consumer := range l.Catalog().Consumers {
		// From the last phase to the first, since a release can move a waiter up.
		for p := phaseDead; p >= phaseLeased; p-- {
			if l.tally(consumer.Num).Phases[p] == 0 {
				continue
			}
			for c := range l.inPhase(consumer.Num, p) {
				if p == phaseLeased || c.CreatedUptime > cutoff {
					oldest = min(oldest, c.CreatedUptime)
					break
				}
				if released++; released > stepRows {
					return true
				}
				l.releaseByBackstop(c, limitMs)
			}
		}
	}
	if released == 0 { // else claims may have moved while they were looked at
		l.changedTotals().OldestClaim = oldest
	}
	return false
}

func (l *Ledger) releaseByBackstop(c *claim, limitMs int64) {
	event, reason := api.EventBackstop, fmt.Sprintf("still %s after the backstop of %s", c.Phase.state(), durationText(limitMs))
	if !c.consumer.Enabled {
		event, reason = api.EventSkipped, reason+", and its consumer is disabled"
	}
	l.diagnose(c, event, reason)
	l.release(c, byBackstop)
}

// schedulePruning lists a session that nothing pins. The row is only a hint,
// checked when it falls due, so pinning the session again need not remove it.
func (l *Ledger) schedulePruning(s *session) {
	if s.Pins == 0 && !s.pruned() {
		l.tx.Set(store.Table(tableUnpinned).Int(s.AcceptedAt).Uint(s.Num), nil)
	}
}

func (l *Ledger) prune() (more bool) {
	cutoff, looked := l.clock.Now-l.Catalog().Runtime.Retention.PruneAfterMs, 0
	for key := range l.tx.Scan(store.Table(tableUnpinned)) {
		if key.IntAt(1) > cutoff {
			break
		} else if looked++; looked > stepRows {
			return true
		}
		l.tx.Delete(key)
		if s := l.session(key.UintAt(-8)); s.Pins == 0 && s.AcceptedAt == key.IntAt(1) {
			l.dropText(s)
		}
	}
	return false
}

// dropText deletes a session's transcript and keeps its hashes.
func (l *Ledger) dropText(s *session) {
	for number := s.PrunedThrough + 1; number <= s.Revision; number++ {
		var r revision
		l.need(revisionKey(s, number), &r)
		l.tx.Drop(r.Content)
		r.Content = store.Content{}
		l.tx.Save(revisionKey(s, number), &r)
	}
	l.resize(s, -s.Bytes)
	s.PrunedThrough = s.Revision
}
