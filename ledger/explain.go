package ledger

import (
	"cmp"
	"fmt"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// DescribeSession says, for each consumer, what became of a session and why.
func (l *Ledger) DescribeSession(id string) (api.SessionInfo, error) {
	s, err := l.knownSession(id)
	if err != nil {
		return api.SessionInfo{}, err
	}
	info, claimed := api.SessionInfo{SessionSummary: s.summary()}, map[uint64]bool{}
	for c := range l.claimsUnder(sessionClaims(s)) {
		info.Claims = append(info.Claims, l.describe(c))
		claimed[c.ref.Consumer] = true
	}
	for _, consumer := range l.Catalog().Consumers {
		if !claimed[consumer.Num] && !s.Purged {
			reason := cmp.Or(consumer.refusal(s), "it ended before the consumer could see it, or was stored without work; a backfill would give it")
			info.Skipped = append(info.Skipped, api.Skip{ConsumerID: consumer.Declared.ID, Reason: reason})
		}
	}
	return info, nil
}

func (l *Ledger) describe(c *claim) api.ClaimInfo {
	info := api.ClaimInfo{
		WorkID: c.workID(), ConsumerID: c.consumer.Declared.ID, SessionID: c.session.ID, LaneID: c.session.LaneID,
		State: c.Phase.state(), Why: l.why(c), AttemptCount: c.Attempts, LastError: c.lastError(),
		Revision: c.Revision, FromSeq: c.From, ToSeq: c.To, CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt,
	}
	if c.Phase.pending() && c.NotBefore > l.clock.Now {
		info.NotBefore = c.NotBefore
	}
	for _, a := range c.History {
		if a.Result == resultLive {
			info.LeaseOwner, info.LeaseExpiresAt = a.Owner, c.ExpiresAt
		} else {
			info.Attempts = append(info.Attempts, api.Attempt{
				StartedAt: a.StartedAt, EndedAt: a.EndedAt, Result: resultNames[a.Result], Error: a.Error, LeaseOwner: a.Owner,
			})
		}
	}
	return info
}

var releaseReasons = map[release]string{
	byBackstop:     "released by the backstop",
	byDiscard:      "dead, and then discarded by an operator",
	byCancellation: "its backfill was cancelled",
	byRemoval:      "its consumer was removed",
	byPurge:        "the session was purged",
}

func (l *Ledger) why(c *claim) string {
	switch c.Phase {
	case phaseProcessed:
		return "done"
	case phaseReleased:
		return releaseReasons[c.Release]
	case phaseLeased:
		return "being worked; the lease runs until " + timeText(c.ExpiresAt)
	case phaseDead:
		if c.exhausted() {
			return fmt.Sprintf("used all %d of its attempts", c.Attempts)
		}
		return "failed for good"
	case phaseWithheld:
		return "withheld until the manifest allows it again: " + c.consumer.refusal(c.session)
	case phaseBlocked:
		if c.Awaits == sessionTurn {
			return "waiting for an earlier claim on this session"
		}
		return "waiting for an earlier claim in its lane"
	case phaseWaiting:
		if c.lastAttempt().Result == resultDeferred {
			return "deferred until " + timeText(c.NotBefore)
		}
		return "failed; to be tried again at " + timeText(c.NotBefore)
	}
	return l.whyUnleased(c)
}

func (l *Ledger) whyUnleased(c *claim) string {
	t, limits := l.tally(c.ref.Consumer), c.consumer.Limits
	switch {
	case !c.consumer.Enabled:
		return "waiting: its consumer is disabled"
	case c.consumer.Paused:
		return "waiting: its consumer is paused"
	case t.CooldownUntil > l.clock.Now:
		return "waiting: its consumer is cooling down until " + timeText(t.CooldownUntil)
	case t.full(limits, 0):
		return fmt.Sprintf("waiting: its consumer is at its limit of %d claims at once", limits.MaxConcurrent)
	case t.spent(limits) && t.LastLeasedAt+limits.PeriodMs > l.clock.Now:
		return fmt.Sprintf("waiting: its consumer takes at most %d claims in %s", limits.MaxPerPeriod, durationText(limits.PeriodMs))
	case c.Phase == phaseBacklog:
		return "waiting for a worker, behind any live sessions"
	}
	return "waiting for a worker"
}

func timeText(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }

func durationText(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }
