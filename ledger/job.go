package ledger

import (
	"bytes"

	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/store"
)

// jobKind names work that is too large for one transaction. A job is a row
// that holds its cursor, so it goes on after a restart. The numbers are stored.
type jobKind byte

const (
	jobRecheck    jobKind = iota + 1 // judges a consumer's open claims again
	jobErase                         // deletes a removed plugin's state
	jobBackfill                      // creates a backfill's claims
	jobIndexLanes                    // lists a consumer's ready claims by lane
)

func jobKey(kind jobKind, subject uint64) store.Key {
	return store.Table(tableJobs).Byte(byte(kind)).Uint(subject)
}

// scheduleJob has a job run from its beginning.
func (l *Ledger) scheduleJob(kind jobKind, subject uint64) {
	l.tx.Set(jobKey(kind, subject), nil)
	l.effects.JobsPending = true
}

// startJob also takes the first step, which is all that a small job needs.
func (l *Ledger) startJob(kind jobKind, subject uint64) {
	l.scheduleJob(kind, subject)
	l.advance(kind, subject)
}

// AdvanceJob takes one step of some job, and reports whether there was one.
func (l *Ledger) AdvanceJob() bool {
	key, _ := l.tx.First(store.Table(tableJobs))
	if key != nil {
		l.advance(jobKind(key[1]), key.UintAt(2))
	}
	return key != nil
}

func (l *Ledger) advance(kind jobKind, subject uint64) {
	key := jobKey(kind, subject)
	cursor := l.tx.Get(key)
	if cursor == nil {
		return
	}
	l.tx.Delete(key)
	var more bool
	switch kind {
	case jobRecheck:
		cursor = l.walk(subject, phaseLeased, phaseDead, cursor, l.rejudge)
		more = cursor != nil
	case jobIndexLanes:
		cursor = l.indexLanes(subject, cursor)
		more = cursor != nil
	case jobErase:
		more = !kv.Erase(l.tx, subject)
	case jobBackfill:
		more = l.queueBackfill(subject)
	}
	if more && l.tx.Get(key) == nil { // unless the step has had the job start over
		l.tx.Set(key, cursor)
	}
}

// recheck applies changed rules to a consumer's open claims. Until it reaches
// a claim, the check at each lease does the same.
func (l *Ledger) recheck(consumer uint64) { l.startJob(jobRecheck, consumer) }

func (l *Ledger) rejudge(c *claim) {
	switch {
	case c.consumer.Retired:
		l.release(c, byRemoval)
	case c.Phase.pending():
		l.admit(c)
	case c.Phase == phaseLeased:
		l.takeTurns(c)
		l.file(c, phaseLeased)
	}
}

// walk visits one step's worth of a consumer's claims in a run of phases, and
// returns the cursor of the next step, or nil.
func (l *Ledger) walk(consumer uint64, first, last phase, cursor store.Key, visit func(*claim)) store.Key {
	start, end := later(phasePrefix(consumer, first), cursor), phasePrefix(consumer, last).End()
	visited := 0
	for c := range l.claimsOf(l.tx.Range(start, end), refInIndex) {
		if visited++; visited > stepRows {
			next, _ := c.indexKeys(c.filed)
			return next
		}
		visit(c)
	}
	return nil
}

func later(a, b store.Key) store.Key {
	if bytes.Compare(a, b) < 0 {
		return b
	}
	return a
}
