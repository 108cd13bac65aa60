package kv

import (
	"cmp"

	"github.com/postlude-dev/postlude/api"
)

// fenced makes a method that acts only if the call's reference holds the event, and says whether it did.
func fenced(act func(*queue, event, *api.QueueArguments) bool) func(*queue, *api.QueueCall) (any, error) {
	return func(q *queue, c *api.QueueCall) (any, error) {
		e := q.event(c.ID)
		return e.heldBy(c.Token) && act(q, e, &c.Options), nil
	}
}

func refreshClaim(q *queue, e event, o *api.QueueArguments) bool {
	if e.status != claimed {
		return false
	}
	e.updatedAt, e.laneFreed = q.at, e.laneFreed || o.FreeLane
	q.write(e)
	return true
}

func release(q *queue, e event, o *api.QueueArguments) bool {
	switch e.lastError = cmp.Or(o.LastError, e.lastError); {
	case o.RecordAttempt != nil && !*o.RecordAttempt:
		q.release(e)
		q.backOff(e, o.RetryAfterMs)
	case o.Retry != nil:
		q.retry(e, *o.Retry)
	default:
		e.countAttempt(q.at)
		q.release(e)
	}
	return true
}

func (q *queue) release(e event) {
	e.status, e.updatedAt, e.token, e.ownerID = pending, q.at, "", ""
	q.write(e)
}

func fail(q *queue, e event, o *api.QueueArguments) bool {
	q.fail(e, cmp.Or(o.Reason, "failed"), o.Message)
	return true
}

func (q *queue) fail(e event, reason, message string) {
	e.status, e.updatedAt, e.reason, e.message = failed, q.at, reason, message
	q.write(e)
}

func deleteEvent(q *queue, e event, _ *api.QueueArguments) bool {
	q.remove(e.id)
	return true
}

func complete(q *queue, c *api.QueueCall) (any, error) {
	e := q.event(c.ID)
	// Completing an id that was never enqueued is how a plugin marks it as seen.
	if unseen := e.status == absent && c.Token == ""; !unseen && !e.heldBy(c.Token) {
		return c.Options.Repeatable && e.status == completed && e.token == c.Token, nil
	}
	tombstone := event{id: e.id, status: completed, updatedAt: q.at, token: c.Token}
	q.stow(&tombstone, cargo{metadata: c.Options.Metadata})
	q.write(tombstone)
	return true, nil
}

func resubmit(q *queue, c *api.QueueCall) (any, error) {
	type answer = api.Resubmitted[any]
	e := q.event(c.ID)
	switch e.status {
	case absent:
		return answer{Kind: "not-found"}, nil
	case pending, claimed:
		return answer{Kind: "active", Status: e.status.String()}, nil
	case completed:
		return answer{Kind: "completed", Record: q.anyRecord(e)}, nil
	}
	previous := q.record(e)
	if previous.Corrupt {
		return answer{Kind: "unrecoverable", Record: previous}, nil
	}
	e = event{id: e.id, status: pending, bytes: e.bytes, lane: e.lane, receivedAt: q.at, updatedAt: q.at}
	q.write(e)
	return answer{Kind: "resubmitted", Record: q.record(e), Previous: previous}, nil
}

func prune(q *queue, c *api.QueueCall) (any, error) {
	o, protected := c.Options.PruneOptions, nameSet(c.Options.ProtectIDs)
	pruned, effort := 0, int64(0)
	for _, rule := range []struct {
		status            status
		ttlMs, maxEntries *int64
	}{
		{pending, o.PendingTTLMs, o.PendingMaxEntries},
		{completed, o.CompletedTTLMs, o.CompletedMaxEntries},
		{failed, o.FailedTTLMs, o.FailedMaxEntries},
	} {
		remaining := q.summary().statuses[rule.status]
		for e := range q.events(q.tx.Scan(q.withStatus(rule.status))) {
			old := rule.ttlMs != nil && e.updatedAt < q.at-*rule.ttlMs
			if surplus := rule.maxEntries != nil && remaining > *rule.maxEntries; !old && !surplus {
				break
			} else if effort >= writeEffort {
				return stepAnswer(pruned, true)
			}
			if remaining--; !protected[e.id] {
				q.remove(e.id)
				pruned, effort = pruned+1, effort+e.effort()
			}
		}
	}
	return stepAnswer(pruned, false)
}
