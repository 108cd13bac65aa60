package ledger

import (
	"iter"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

// phase is a claim's state in detail. The numbers are stored.
type phase uint8

const (
	phaseNew phase = iota
	phaseLeased

	// The pending phases.
	phaseReady
	phaseBacklog  // ready, but from a backfill, so live work goes first
	phaseWaiting  // for NotBefore
	phaseBlocked  // for a turn
	phaseWithheld // the manifest no longer allows it

	phaseDead
	phaseProcessed
	phaseReleased
	phaseCount
)

func (p phase) leasable() bool { return p == phaseReady || p == phaseBacklog }
func (p phase) pending() bool  { return p >= phaseReady && p <= phaseWithheld }

// active claims may hold turns.
func (p phase) active() bool { return p >= phaseLeased && p <= phaseBlocked }

// open claims pin their session.
func (p phase) open() bool { return p >= phaseLeased && p <= phaseDead }

func (p phase) state() api.ClaimState {
	switch p {
	case phaseLeased:
		return api.StateLeased
	case phaseDead:
		return api.StateDead
	case phaseProcessed:
		return api.StateProcessed
	case phaseReleased:
		return api.StateReleased
	}
	return api.StatePending
}

// standing is all of a claim that its index rows depend on.
type standing struct {
	Phase     phase
	NotBefore int64
	Awaits    turn // while blocked
}

func phasePrefix(consumer uint64, p phase) store.Key {
	return store.Table(tablePhases).Uint(consumer).Byte(byte(p))
}

// refInIndex reads a key that starts with the consumer and ends with the work and the session.
func refInIndex(key store.Key) Ref {
	return Ref{Consumer: key.UintAt(1), Work: key.UintAt(-16), Session: key.UintAt(-8)}
}

// inPhase yields a consumer's claims in one open phase, oldest first.
func (l *Ledger) inPhase(consumer uint64, p phase) iter.Seq[*claim] {
	return l.claimsOf(l.tx.Scan(phasePrefix(consumer, p)), refInIndex)
}

// indexKeys returns the rows that list a claim with a given standing. Either may be nil.
func (c *claim) indexKeys(at standing) (byPhase, byCause store.Key) {
	ref := c.ref
	if at.Phase.open() {
		byPhase = phasePrefix(ref.Consumer, at.Phase).Uint(ref.Work).Uint(ref.Session)
	}
	switch at.Phase {
	case phaseReady, phaseBacklog:
		if !c.consumer.NoLaneIndex {
			byCause = laneKey(ref, c.session.LaneToken, at.Phase)
		}
	case phaseWaiting:
		byCause = ref.appendTo(store.Table(tableDue).Int(at.NotBefore))
	case phaseBlocked:
		byCause = append(c.turnKey(tableWaiters, at.Awaits), c.rank(at.Awaits)...)
	}
	return byPhase, byCause
}

// file puts a claim in a phase and stores it. Every change to a claim ends
// here, which is what keeps indexes, counts and pins in step.
func (l *Ledger) file(c *claim, to phase) {
	from, freed := c.filed.Phase, turn(0)
	if c.Phase = to; !to.active() {
		freed = c.Turns
	} else if to == phaseBlocked && c.Awaits == sessionTurn {
		freed = c.Turns & laneTurn // turns are taken in one order, so that none deadlocks
	}
	c.Turns &^= freed

	if c.standing != c.filed {
		c.UpdatedAt = l.clock.Now
		l.reindex(c)
		l.recount(c, from, to)
	}
	l.announce(c, from)
	c.filed = c.standing
	l.tx.Save(claimKey(c.ref), c)
	l.passTurns(c, freed)
	if from == phaseLeased && to.pending() {
		l.yieldTurns(c)
	}
}

func (l *Ledger) reindex(c *claim) {
	if byPhase, byCause := c.indexKeys(c.filed); byPhase != nil {
		if l.tx.Delete(byPhase); byCause != nil {
			l.tx.Delete(byCause)
		}
	}
	if byPhase, byCause := c.indexKeys(c.standing); byPhase != nil {
		var lane []byte
		if c.Phase.leasable() {
			lane = []byte(c.session.LaneToken) // so that an offer needs no other row
		}
		if l.tx.Set(byPhase, lane); byCause != nil {
			l.tx.Set(byCause, nil)
		}
	}
}

func (l *Ledger) recount(c *claim, from, to phase) {
	pins := 0
	if to.open() && !from.open() {
		pins = +1
	} else if from.open() && !to.open() {
		pins = -1
	}
	l.changeTally(c.ref.Consumer, func(t *tally) {
		if t.Phases[to]++; from != phaseNew {
			t.Phases[from]--
		}
		t.PinnedBytes += int64(pins) * c.Bytes
	})
	if pins == 0 {
		return
	}
	l.pin(c.session, pins)
	if c.Backfill != 0 {
		l.changedProgress(c.Backfill).Open += int64(pins)
	}
}

func (l *Ledger) announce(c *claim, from phase) {
	report := func(kind ChangeKind) {
		l.effects.Changes = append(l.effects.Changes, Change{kind, Offer{c.ref, c.session.LaneToken}, c.ExpiresAt, from == phaseNew})
	}
	if from == phaseLeased && c.Phase != phaseLeased {
		report(LeaseEnded)
	}
	switch {
	case c.Phase == phaseLeased:
		report(Leased)
	case c.Phase == phaseWaiting:
		l.effects.DueAt = Earliest(l.effects.DueAt, c.NotBefore)
	case c.Phase == phaseReady && from != phaseReady:
		report(BecameReady)
	case c.Phase == phaseBacklog && from != phaseBacklog:
		report(BecameBacklog)
	}
}

// admit files a claim that is to be worked in the phase that the rules give it now.
func (l *Ledger) admit(c *claim) { l.file(c, l.judge(c)) }

// judge decides that phase, taking the turns that the claim can get. The caller must file the claim.
func (l *Ledger) judge(c *claim) phase {
	c.Awaits = 0
	switch {
	case c.consumer.Retired:
		c.Release = byRemoval
		return phaseReleased
	case c.session.Purged:
		c.Release = byPurge
		return phaseReleased
	case c.Backfill != 0 && l.progress(c.Backfill).Cancelling:
		c.Release = byCancellation
		l.changedProgress(c.Backfill).Cancelled++
		return phaseReleased
	case !c.consumer.allows(c.session):
		return phaseWithheld
	}
	switch c.Awaits = l.takeTurns(c); {
	case c.Awaits != 0:
		return phaseBlocked
	case c.NotBefore > l.clock.Now:
		return phaseWaiting
	case c.Backfill != 0:
		return phaseBacklog
	}
	return phaseReady
}

// release closes an open claim unprocessed, and revokes its lease if it has one.
func (l *Ledger) release(c *claim, by release) {
	if c.Phase == phaseLeased {
		l.endAttempt(c, resultRevoked, "")
	}
	c.Release = by
	l.file(c, phaseReleased)
}
