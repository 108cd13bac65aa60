package ledger

// Neglected says since when a consumer has had claims that any worker could
// lease, while its plugin has leased none. It returns 0 if that is not so.
// Like Status, it is cheap in an update.
func (l *Ledger) Neglected(consumer *Consumer) (since int64) {
	t, limits := l.tally(consumer.Num), consumer.Limits
	if !consumer.Enabled || consumer.Paused {
		return 0
	}
	for _, p := range []phase{phaseReady, phaseBacklog} {
		for oldest := range l.inPhase(consumer.Num, p) {
			since = Earliest(since, oldest.UpdatedAt)
			break
		}
	}
	if since == 0 {
		return 0
	}
	if t.spent(limits) {
		since = max(since, t.LastLeasedAt+limits.PeriodMs)
	}
	// One worker may serve all of a plugin's consumers in turn.
	for _, sibling := range l.Catalog().plugins[consumer.Declared.Plugin].Consumers {
		other := l.tally(sibling.Num)
		if other.Phases[phaseLeased] > 0 {
			return 0
		}
		since = max(since, other.LastLeasedAt)
	}
	return max(since, t.CooldownUntil)
}
