package kv

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

// What a retry policy leaves open.
const (
	defaultMaxAttempts = 8
	defaultBaseMs      = 1000
	defaultMaxMs       = 3 * 60_000
)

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

// renew is refreshClaim as a drain needs it: a claim that is gone is an error, as a session's is.
func renew(q *queue, c *api.QueueCall) (any, error) {
	if e := q.event(c.ID); !e.heldBy(c.Token) || !refreshClaim(q, e, &c.Options) {
		return nil, api.Errorf(api.CodeStaleClaim, "the claim on event %q is no longer held", c.ID)
	}
	return nil, nil
}

// retry counts a failed attempt. The event becomes a dead letter, or its lane backs off.
func (q *queue) retry(e event, policy api.RetryPolicy) {
	e.countAttempt(q.at)
	if e.attempts >= cmp.Or(policy.MaxAttempts, defaultMaxAttempts) && (policy.DeadLetterMinAgeMs == 0 || q.now-e.receivedAt >= policy.DeadLetterMinAgeMs) {
		q.fail(e, api.ReasonRetryLimit, e.lastError)
		return
	}
	delay, longest := cmp.Or(policy.BaseMs, defaultBaseMs), cmp.Or(policy.MaxMs, defaultMaxMs)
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
