package ledger

import "github.com/postlude-dev/postlude/api"

// Status counts every consumer's claims. Its cost follows the consumers, not
// the claims, provided that it runs in an update (see store.Tx.Scan).
func (l *Ledger) Status() api.Status {
	totals := l.totals()
	status := api.Status{
		Consumers: l.Statuses(l.Catalog().Consumers),
		Sessions:  int64(totals.Sessions), StoredBytes: totals.StoredBytes, PinnedBytes: totals.PinnedBytes,
	}
	for _, consumer := range status.Consumers {
		status.NextBackstopAt = Earliest(status.NextBackstopAt, consumer.NextBackstopAt)
	}
	return status
}

// ConsumerStatus is Status for one consumer.
func (l *Ledger) ConsumerStatus(id string) (api.ConsumerStatus, error) {
	consumer, err := l.Catalog().Consumer(id)
	if err != nil {
		return api.ConsumerStatus{}, err
	}
	return l.consumerStatus(consumer), nil
}

// Statuses is Status for some consumers.
func (l *Ledger) Statuses(consumers []*Consumer) []api.ConsumerStatus {
	statuses := make([]api.ConsumerStatus, len(consumers))
	for i, consumer := range consumers {
		statuses[i] = l.consumerStatus(consumer)
	}
	return statuses
}

func (l *Ledger) consumerStatus(consumer *Consumer) api.ConsumerStatus {
	t, declared := l.tally(consumer.Num), &consumer.Declared
	status := api.ConsumerStatus{
		ConsumerID: declared.ID, Plugin: declared.Plugin, EffectKind: declared.EffectKind, SubCursor: declared.SubCursor,
		Pending: t.pending(), Leased: t.Phases[phaseLeased], Processed: t.Phases[phaseProcessed], Dead: t.Phases[phaseDead],
		Released: t.Phases[phaseReleased], Withheld: t.Phases[phaseWithheld], Failures: t.Failures, Lapses: t.Lapses,
		PinnedBytes: t.PinnedBytes, LastLeasedAt: t.LastLeasedAt,
		Enabled: consumer.Enabled, Paused: consumer.Paused, Ordered: declared.Ordered, Lanes: declared.Lanes, Limits: consumer.Limits,
	}
	if t.CooldownUntil > l.clock.Now {
		status.CooldownUntil = t.CooldownUntil
	}
	for p := phaseLeased; p <= phaseDead; p++ {
		if t.Phases[p] == 0 {
			continue
		}
		for oldest := range l.inPhase(consumer.Num, p) {
			left := oldest.CreatedUptime + l.Catalog().Runtime.Retention.BackstopMs - l.clock.Uptime
			status.NextBackstopAt = Earliest(status.NextBackstopAt, l.clock.Now+max(left, 0))
			if p.pending() {
				status.OldestPendingAt = Earliest(status.OldestPendingAt, oldest.CreatedAt)
			}
			break
		}
	}
	return status
}
