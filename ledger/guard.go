package ledger

import (
	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

func grantPrefix(consumer uint64) store.Key { return store.Table(tableGrants).Uint(consumer) }

// throttle applies the consumer's spending guards to a new lease on a claim.
func (l *Ledger) throttle(c *claim) (until int64, throttled bool) {
	t, limits := l.tally(c.ref.Consumer), c.consumer.Limits
	var lapsed int64
	if c.filed.Phase == phaseLeased {
		lapsed = 1 // its own lease, which is still counted
	}
	switch {
	case !c.consumer.Enabled, c.consumer.Paused, t.full(limits, lapsed):
		return 0, true
	case t.CooldownUntil > l.clock.Now:
		return t.CooldownUntil, true
	case t.Grants == 0:
		return 0, false
	}

	// The period slides, so that no two bursts fit around a boundary.
	forgotten := 0
	for key := range l.tx.Scan(grantPrefix(c.ref.Consumer)) {
		if until = key.IntAt(1+8) + limits.PeriodMs; until > l.clock.Now || forgotten == stepRows {
			break
		}
		l.tx.Delete(key)
		l.changeTally(c.ref.Consumer, func(t *tally) { t.Grants-- })
		forgotten++
	}
	return until, t.spent(limits)
}

func (t *tally) full(limits api.Limits, ignored int64) bool {
	return limits.MaxConcurrent > 0 && t.Phases[phaseLeased]-ignored >= limits.MaxConcurrent
}

func (t *tally) spent(limits api.Limits) bool {
	return limits.MaxPerPeriod > 0 && t.Grants >= limits.MaxPerPeriod
}

func (l *Ledger) countGrant(c *claim) {
	l.changeTally(c.ref.Consumer, func(t *tally) {
		t.LastLeasedAt = l.clock.Now
		if c.consumer.Limits.MaxPerPeriod > 0 {
			l.tx.Set(append(grantPrefix(c.ref.Consumer).Int(l.clock.Now), c.lastAttempt().Secret...), nil)
			t.Grants++
		}
	})
}
