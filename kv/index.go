package kv

import (
	"iter"

	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// A queue's indexes. Each row's value is an event's id, or for readyLanes a lane.
const (
	byUpdate      byte = iota // status, updatedAt, (for a claim) receivedAt, id
	byReceipt                 // of pending events: receivedAt, id
	byID                      // id
	laneByReceipt             // lane, receivedAt, id
	laneByID                  // lane, id
	byLapse                   // of claims: when the lease lapses, id
	readyLanes                // when a drain may start it, lane
)

// queueRow sums up a queue.
type queueRow struct {
	tally
	statuses [failed + 1]int64
}

func (r *queueRow) Fields(c *pack.Codec) {
	r.tally.Fields(c)
	for s := pending; s <= failed; s++ {
		pack.Number(c, &r.statuses[s])
	}
}

// queue is one account's ingress queue, for the length of one transaction.
type queue struct {
	place
	at       int64 // the time that the call records: now, unless it says otherwise
	reapFrom int64
	buried   int // events that this call has failed as corrupt
}

func (q *queue) index(index byte) store.Key { return q.prefix(tableIndexes).Byte(index) }

func (q *queue) withStatus(s status) store.Key { return q.index(byUpdate).Byte(byte(s)) }

// pendingIndex orders the pending events of one lane, or with "" of all.
func (q *queue) pendingIndex(lane, orderBy string) store.Key {
	switch {
	case lane == "" && orderBy == "id":
		return q.index(byID)
	case lane == "":
		return q.index(byReceipt)
	case orderBy == "id":
		return q.index(laneByID).Name(lane)
	}
	return q.index(laneByReceipt).Name(lane)
}

func (q *queue) indexKeys(e event) []store.Key {
	updated := q.withStatus(e.status).Int(e.updatedAt)
	switch e.status {
	case absent:
		return nil
	case pending:
		return []store.Key{
			updated.Text(e.id),
			q.index(byReceipt).Int(e.receivedAt).Text(e.id),
			q.index(byID).Text(e.id),
			q.index(laneByReceipt).Name(e.drainLane()).Int(e.receivedAt).Text(e.id),
			q.index(laneByID).Name(e.drainLane()).Text(e.id),
		}
	case claimed:
		return []store.Key{updated.Int(e.receivedAt).Text(e.id), q.index(byLapse).Int(e.updatedAt + e.leaseMs).Text(e.id)}
	}
	return []store.Key{updated.Text(e.id)}
}

func (q *queue) summary() (row queueRow) {
	q.tx.Load(q.prefix(tableQueues), &row)
	return row
}

// event returns the event with an id, whose status is absent if there is none.
func (q *queue) event(id string) event {
	e := event{id: id}
	q.tx.Load(q.prefix(tableEvents).Text(id), &e)
	return e
}

// events yields the events of an index scan.
func (q *queue) events(index store.Rows) iter.Seq[event] {
	return func(yield func(event) bool) {
		for _, id := range index {
			if !yield(q.event(string(id))) {
				return
			}
		}
	}
}

func (q *queue) cargo(id string) (c cargo) {
	q.tx.Load(q.prefix(tablePayloads).Text(id), &c)
	return c
}

// stow replaces an event's cargo. A write of the event must follow.
func (q *queue) stow(e *event, c cargo) {
	if e.bytes = int64(len(c.payload) + len(c.metadata)); e.bytes == 0 {
		q.tx.Delete(q.prefix(tablePayloads).Text(e.id))
	} else {
		q.tx.Save(q.prefix(tablePayloads).Text(e.id), &c)
	}
}

// write is the one way that an event changes: it keeps the indexes, the lanes and the summary in step.
func (q *queue) write(e event) {
	old, summary := q.event(e.id), q.summary()
	for _, key := range q.indexKeys(old) {
		q.tx.Delete(key)
	}
	for _, key := range q.indexKeys(e) {
		q.tx.Set(key, []byte(e.id))
	}
	// Counting in comes first, so that a lane which goes on is never empty in between.
	q.count(&summary, e, +1)
	q.count(&summary, old, -1)
	q.saveSummary(q.prefix(tableQueues), &summary, summary.rows)
	if e.status == absent {
		q.tx.Delete(q.prefix(tableEvents).Text(e.id))
	} else {
		q.tx.Save(q.prefix(tableEvents).Text(e.id), &e)
	}
}

func (q *queue) count(summary *queueRow, e event, sign int64) {
	if e.status != absent {
		summary.count(sign, e.bytes)
		summary.statuses[e.status] += sign
	}
	if e.status == pending || e.status == claimed {
		q.changeLane(e.drainLane(), func(l *laneRow) { l.count(e, sign) })
	}
}

func (q *queue) remove(id string) {
	gone := event{id: id}
	q.stow(&gone, cargo{})
	q.write(gone)
}
