package ledger

import (
	"cmp"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

const lapseError = "the lease ran out: the worker crashed, hung or lost its connection"

// Verdict is the ledger's answer to a request for a lease.
type Verdict uint8

// The verdicts.
const (
	Granted   Verdict = iota
	Held              // someone's lease stands
	Throttled         // the claim is ready, but its consumer may not spend now
	Refused           // settled, not yet due or no longer allowed
)

// Decision is a Verdict with its particulars.
type Decision struct {
	Verdict Verdict
	Claim   api.Claim // if granted
	Spans   []Span    // if granted, asked for inline and small: the claim's range
	Until   int64     // if throttled: when to ask again, or 0 for when a lease ends or the catalog changes
}

// CheckRequest refuses claim options that make no sense.
func CheckRequest(r *api.ClaimRequest) error {
	return cmp.Or(api.CheckAmount("limit", int64(r.Limit)), api.CheckAmount("leaseMs", r.LeaseMs),
		api.CheckAmount("waitMs", r.WaitMs), checkID("leaseOwner", r.LeaseOwner), r.Inline.Validate())
}

// Lease gives a claim to a worker if every rule allows it at this moment. A
// lease that has run out is ended first.
func (l *Ledger) Lease(ref Ref, request *api.ClaimRequest) Decision {
	c := l.findClaim(ref)
	switch {
	case c == nil, c.Phase != phaseLeased && !c.Phase.leasable():
		return Decision{Verdict: Refused}
	case c.Phase == phaseLeased && c.ExpiresAt > l.clock.Now:
		return Decision{Verdict: Held}
	case c.Phase == phaseLeased && !l.lapse(c):
		return Decision{Verdict: Refused}
	}

	to := l.judge(c)
	// After a lapse, an earlier claim may be waiting for this one's turn.
	if !to.leasable() || c.Phase == phaseLeased && c.Turns != 0 {
		l.file(c, to)
		return Decision{Verdict: Refused}
	}
	if until, throttled := l.throttle(c); throttled {
		if c.filed.Phase == phaseLeased {
			l.file(c, to) // which has it offered afresh
			return Decision{Verdict: Refused}
		} else if c.Turns != 0 {
			l.file(c, to)
		}
		return Decision{Verdict: Throttled, Until: until}
	}

	claimID := l.beginAttempt(c, request.LeaseOwner)
	l.countGrant(c)
	l.extend(c, cmp.Or(request.LeaseMs, c.consumer.Limits.LeaseMs))
	decision := Decision{Verdict: Granted, Claim: c.payload(claimID)}
	if request.Inline != "" && c.Bytes <= api.MaxInlineBytes {
		decision.Spans = l.spans(c.session, c.Revision, c.From, c.To)
	}
	return decision
}

func (l *Ledger) extend(c *claim, leaseMs int64) {
	c.LeaseMs, c.ExpiresAt = leaseMs, l.clock.Now+leaseMs
	l.file(c, phaseLeased)
}

func (c *claim) payload(claimID string) api.Claim {
	s, declared := c.session, &c.consumer.Declared
	return api.Claim{
		ClaimID: claimID, WorkID: c.workID(), SchemaVersion: api.ClaimSchemaVersion,
		ConsumerID: declared.ID, EffectKind: declared.EffectKind, SubCursor: declared.SubCursor,
		SessionID: s.ID, LaneID: s.LaneID, AgentID: s.AgentID, SessionKey: s.Key, SessionKind: s.Kind, ParentID: s.ParentID,
		Outcome: c.Outcome, Revision: c.Revision, FromSeq: c.From, ToSeq: c.To,
		AttemptCount: c.Attempts, LeaseOwner: c.lastAttempt().Owner, LeaseExpiresAt: c.ExpiresAt, LeaseMs: c.LeaseMs,
		Transcript: "/v1/claims/" + claimID + "/transcript",
	}
}

// Renew makes a live lease last from now.
func (l *Ledger) Renew(pluginID, claimID string, renewal api.Renewal) (api.Renewed, error) {
	if err := api.CheckAmount("leaseMs", renewal.LeaseMs); err != nil {
		return api.Renewed{}, err
	}
	c, err := l.held(pluginID, claimID)
	if err != nil {
		return api.Renewed{}, err
	}
	l.extend(c, cmp.Or(renewal.LeaseMs, c.LeaseMs))
	return api.Renewed{LeaseExpiresAt: c.ExpiresAt}, nil
}

// RefreshLeases gives one step's worth of leases a fresh term, so that time
// without a writer costs no attempt. It returns the cursor of the next step, or nil.
func (l *Ledger) RefreshLeases(consumer uint64, cursor store.Key) store.Key {
	return l.walk(consumer, phaseLeased, phaseLeased, cursor, func(c *claim) { l.extend(c, c.LeaseMs) })
}

// Reap ends those of the claims' leases that have run out.
func (l *Ledger) Reap(refs ...Ref) {
	for _, ref := range refs {
		if c := l.findClaim(ref); c != nil && c.Phase == phaseLeased && c.ExpiresAt <= l.clock.Now && l.lapse(c) {
			l.admit(c)
		}
	}
}

// lapse ends a lease that has run out. If that was not the last attempt it
// returns true, and the caller must file the claim.
func (l *Ledger) lapse(c *claim) (alive bool) {
	l.endAttempt(c, resultLapsed, lapseError)
	l.changeTally(c.ref.Consumer, func(t *tally) { t.Lapses++ })
	if c.exhausted() {
		l.bury(c)
		return false
	}
	return true
}

func (c *claim) exhausted() bool { return int64(c.Attempts) >= c.consumer.Limits.MaxAttempts }

// Ready returns the oldest claims of a consumer that can be leased: the live
// ones or, with backlog, those of backfills.
func (l *Ledger) Ready(consumer uint64, backlog bool, limit int) (offers []Offer) {
	p := phaseReady
	if backlog {
		p = phaseBacklog
	}
	limit = min(limit, int(l.tally(consumer).Phases[p]))
	if limit == 0 {
		return nil
	}
	for key, lane := range l.tx.Scan(phasePrefix(consumer, p)) {
		if offers = append(offers, Offer{refInIndex(key), string(lane)}); len(offers) == limit {
			break
		}
	}
	return offers
}
