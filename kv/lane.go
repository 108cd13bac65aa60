package kv

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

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
	} else if l.claimed += sign; !e.laneFreed {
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

// due yields the values of an index by time, as far as now.
func (q *queue) due(index byte) store.Rows {
	prefix := q.index(index)
	return func(yield func(store.Key, []byte) bool) {
		for key, value := range q.tx.Scan(prefix) {
			if key.IntAt(len(prefix)) > q.now || !yield(key, value) {
				return
			}
		}
	}
}

// take is a drain's pass. It counts each lapsed lease as a failure, then claims
// the first event of lanes that nobody holds.
func take(q *queue, c *api.QueueCall) (any, error) {
	limit, err := listLimit(c.Options.Limit, 1)
	if err != nil {
		return nil, err
	}
	effort := 0
	for e := range q.events(q.due(byLapse)) {
		if effort++; effort > stepEffort || q.now < q.reapFrom {
			break
		}
		e.lastError = "its worker stopped refreshing the claim"
		q.retry(e, *cmp.Or(c.Options.Retry, &api.RetryPolicy{}))
	}

	list := listing{limit: min(limit, api.MaxBatch)}
	for _, lane := range q.due(readyLanes) {
		_, id := q.tx.First(q.pendingIndex(string(lane), c.Options.OrderBy))
		record, ok := q.claim(q.event(string(id)), &c.Options)
		if ok && !list.add(record) || len(list.items) >= pageBytes || q.buried >= maxBuried {
			break
		}
	}
	return list.answer()
}

// retry counts a failed attempt. The event becomes a dead letter, or its lane backs off.
func (q *queue) retry(e event, policy api.RetryPolicy) {
	e.attempts, e.lastAttemptAt = e.attempts+1, q.at
	if e.attempts >= cmp.Or(policy.MaxAttempts, 8) && (policy.DeadLetterMinAgeMs == 0 || q.now-e.receivedAt >= policy.DeadLetterMinAgeMs) {
		q.fail(e, api.ReasonRetryLimit, e.lastError)
		return
	}
	delay, longest := cmp.Or(policy.BaseMs, 1000), cmp.Or(policy.MaxMs, 180_000)
	for n := int64(1); n < e.attempts && delay < longest; n++ {
		delay *= 2
	}
	q.release(e)
	q.backOff(e, min(delay, longest))
}

func (q *queue) backOff(e event, delayMs int64) {
	q.changeLane(e.drainLane(), func(l *laneRow) { l.notBefore = q.now + delayMs })
}

// wait answers once take has something to do. With a lane, it answers the
// lane's count of arrivals once that is not the one the caller knows.
func wait(q *queue, c *api.QueueCall) (_ any, err error) {
	var answer Answer
	if c.Options.LaneKey != "" {
		arrivals := q.lane(c.Options.LaneKey).arrivals
		answer.Waiting = arrivals == c.Options.Arrivals
		answer.Value, err = json.Marshal(arrivals)
		return answer, err
	}

	status := api.QueueIdle
	for index, earliest := range map[byte]int64{readyLanes: 0, byLapse: q.reapFrom} {
		if key, _ := q.tx.First(q.index(index)); key != nil {
			at := max(key.IntAt(len(q.index(index))), earliest)
			status, answer.WakeAt = api.QueueBusy, min(at, cmp.Or(answer.WakeAt, at))
		}
	}
	if status == api.QueueBusy && answer.WakeAt <= q.now {
		status = api.QueueReady
	}
	answer.Waiting = status == api.QueueBusy || status == api.QueueIdle && !c.Options.UntilIdle
	answer.Value, err = json.Marshal(status)
	return answer, err
}
