package kv

import "github.com/postlude-dev/postlude/pack"

// laneRow is what drains need to know of a lane that has open events. With it,
// finding work costs the same however many events wait behind busy lanes.
type laneRow struct {
	pending, claimed int64
	holders          int64 // the claims that keep drains out
	arrivals         int64 // grows whenever an event becomes pending
	notBefore        int64 // the end of its backoff
	readyAt          int64 // its place in readyLanes, or 0
}

func (l *laneRow) Fields(c *pack.Codec) {
	for _, field := range []*int64{&l.pending, &l.claimed, &l.holders, &l.arrivals, &l.notBefore, &l.readyAt} {
		pack.Number(c, field)
	}
}

func (l *laneRow) count(e event, sign int64) {
	if e.status == pending {
		l.pending += sign
		l.arrivals += max(sign, 0)
		return
	}
	l.claimed += sign
	if !e.laneFreed {
		l.holders += sign
	}
}

func (q *queue) lane(name string) (l laneRow) {
	q.tx.Load(q.prefix(tableLanes).Text(name), &l)
	return l
}

// changeLane puts a lane that has become ready at the back of readyLanes, so lanes take turns.
func (q *queue) changeLane(name string, change func(*laneRow)) {
	l := q.lane(name)
	change(&l)
	ready := l.pending > 0 && l.holders == 0
	if l.readyAt != 0 && (!ready || l.readyAt < l.notBefore) {
		q.tx.Delete(q.index(readyLanes).Int(l.readyAt).Text(name))
		l.readyAt = 0
	}
	if ready && l.readyAt == 0 {
		l.readyAt = max(q.now, l.notBefore)
		q.tx.Set(q.index(readyLanes).Int(l.readyAt).Text(name), []byte(name))
	}
	q.saveSummary(q.prefix(tableLanes).Text(name), &l, l.pending+l.claimed)
}
