package ledger

import "github.com/postlude-dev/postlude/store"

func lanePrefix(consumer uint64, laneToken string) store.Key {
	return store.Table(tableLaneReady).Uint(consumer).Name(laneToken)
}

func laneKey(ref Ref, laneToken string, p phase) store.Key {
	return lanePrefix(ref.Consumer, laneToken).Byte(byte(p)).Uint(ref.Work).Uint(ref.Session)
}

// IndexLanes reports whether NextInLane can be asked about a consumer, after
// taking one step towards that. Most workers never ask for a lane, so the
// index is kept only from the first time that one does.
func (l *Ledger) IndexLanes(consumer uint64) (whole bool) {
	if c := l.Catalog().byNum[consumer]; c != nil && c.NoLaneIndex {
		indexed := *c
		indexed.NoLaneIndex = false
		l.saveConsumer(indexed)
		l.catalogChanged()
		l.scheduleJob(jobIndexLanes, consumer)
	}
	l.advance(jobIndexLanes, consumer)
	return l.tx.Get(jobKey(jobIndexLanes, consumer)) == nil
}

// indexLanes lists a step's claims by lane, and returns the cursor of the next step, or nil.
func (l *Ledger) indexLanes(consumer uint64, cursor store.Key) store.Key {
	const phaseOffset = 1 + 8
	listed := 0
	for key, lane := range l.tx.Range(later(phasePrefix(consumer, phaseReady), cursor), phasePrefix(consumer, phaseBacklog).End()) {
		if listed++; listed > stepRows {
			return key.Clone()
		}
		l.tx.Set(laneKey(refInIndex(key), string(lane), phase(key[phaseOffset])), nil)
	}
	return nil
}

// NextInLane returns the claim that is first in line in one lane.
func (l *Ledger) NextInLane(consumer uint64, laneToken string) (Ref, bool) {
	for key := range l.tx.Scan(lanePrefix(consumer, laneToken)) {
		return refInIndex(key), true
	}
	return Ref{}, false
}
