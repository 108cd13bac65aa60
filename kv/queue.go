package kv

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

const defaultListLimit = 100

type queueMethod = method[queue, api.QueueCall]

var queueMethods = map[string]queueMethod{
	"open":               {access: reads, run: nothing[queue, api.QueueCall]},
	"enqueue":            {access: writes | byKey, run: enqueue},
	"listPending":        {access: reads, run: listPending},
	"listClaims":         {access: reads, run: listClaims},
	"listFailed":         {access: reads, run: listFailed},
	"claim":              {access: writes | byKey, run: claimByID},
	"claimNext":          {access: writes, run: claimNext},
	"refreshClaim":       {access: writes | byKey, run: fenced(refreshClaim)},
	"complete":           {access: writes | byKey, run: complete},
	"release":            {access: writes | byKey, run: fenced(release)},
	"fail":               {access: writes | byKey, run: fenced(fail)},
	"delete":             {access: writes | byKey, run: fenced(deleteEvent)},
	"resubmit":           {access: writes | byKey, run: resubmit},
	"recoverStaleClaims": {access: writes, run: recoverStaleClaims},
	"prune":              {access: writes, run: prune},
	"take":               {access: writes, run: take},
	"renew":              {access: writes | byKey, run: renew},
	// Only an update reaches the head of a churned index cheaply, and this one costs no fsync.
	"wait": {access: writes | waits, run: wait},
}

func prepareQueue(call *Call, m queueMethod, c *api.QueueCall) (err error) {
	account, err := cleanName("accountId", cmp.Or(api.TrimName(c.Store.AccountID), "default"), api.MaxIDBytes)
	if err == nil && m.needs(byKey) {
		c.ID, err = cleanName("an event's id", c.ID, api.MaxIDBytes)
	}
	if m.needs(waits) {
		call.WaitMs = min(c.Options.WaitMs, api.MaxWaitMs)
	}
	call.ClaimID, call.Wakes = c.ClaimID, m.needs(writes) && !m.needs(waits)
	call.run = func(in scope) (any, error) {
		return m.run(&queue{place: place{in, account}, at: *cmp.Or(c.Options.Now, &in.now), reapFrom: call.ReapFrom}, c)
	}
	return cmp.Or(err, cleanArguments(&c.Options))
}

func cleanArguments(o *api.QueueArguments) (err error) {
	policy := cmp.Or(o.Retry, &api.RetryPolicy{})
	for _, number := range []struct {
		name  string
		value *int64
	}{
		{"now", o.Now}, {"receivedAt", o.ReceivedAt}, {"staleMs", o.StaleMs}, {"leaseMs", &o.LeaseMs}, {"waitMs", &o.WaitMs},
		{"retryAfterMs", &o.RetryAfterMs}, {"scanLimit", &o.ScanLimit},
		{"pendingTtlMs", o.PendingTTLMs}, {"completedTtlMs", o.CompletedTTLMs}, {"failedTtlMs", o.FailedTTLMs},
		{"pendingMaxEntries", o.PendingMaxEntries}, {"completedMaxEntries", o.CompletedMaxEntries}, {"failedMaxEntries", o.FailedMaxEntries},
		{"retry.maxAttempts", &policy.MaxAttempts}, {"retry.deadLetterMinAgeMs", &policy.DeadLetterMinAgeMs},
		{"retry.baseMs", &policy.BaseMs}, {"retry.maxMs", &policy.MaxMs},
	} {
		if n := number.value; n != nil && (*n < 0 || *n > api.MaxSafeInteger) {
			return api.Invalidf("options.%s must be from 0 to %d, not %d", number.name, api.MaxSafeInteger, *n)
		}
	}
	o.LaneKey, o.OwnerID = api.TrimName(o.LaneKey), api.TrimName(o.OwnerID)
	o.LastError, o.Reason, o.Message = clip(o.LastError), clip(o.Reason), clip(o.Message)
	switch {
	case max(len(o.LaneKey), len(o.OwnerID)) > api.MaxIDBytes:
		return api.Invalidf("options.laneKey and options.ownerId have at most %d bytes", api.MaxIDBytes)
	case max(len(o.CandidateIDs), len(o.Claims)) > api.MaxKeysPerCall:
		return api.Invalidf("options.candidateIds and options.claims have at most %d items", api.MaxKeysPerCall)
	case o.OrderBy != "" && o.OrderBy != "received" && o.OrderBy != "id":
		return api.Invalidf("options.orderBy must be received or id, not %.40q", o.OrderBy)
	case o.Metadata != nil:
		o.Metadata, err = eventMetadataShape.clean(o.Metadata)
	}
	return err
}

// clip keeps the end of a long error, as for a session's claim.
func clip(text string) string {
	return strings.ToValidUTF8(text[max(0, len(text)-api.MaxErrorBytes):], "")
}

func listLimit(limit jsontext.Value, otherwise int64) (int64, error) {
	switch string(limit) {
	case "", "null":
		return otherwise, nil
	case `"all"`:
		return unlimited, nil
	}
	number, err := strconv.ParseInt(string(limit), 10, 64)
	if err != nil {
		return 0, api.Invalidf(`options.limit must be a whole number or "all"`)
	}
	return max(number, 1), nil
}

func enqueue(q *queue, c *api.QueueCall) (any, error) {
	payload, err := payloadShape.clean(c.Payload)
	if err != nil {
		return nil, err
	}
	e := q.event(c.ID)
	if e.status == pending && q.buryIfCorrupt(e) {
		e = q.event(c.ID)
	}
	if e.status != absent {
		return api.Enqueued[any]{Kind: e.status.String(), Duplicate: true, Record: q.anyRecord(e)}, nil
	}
	e = event{id: c.ID, status: pending, lane: c.Options.LaneKey, receivedAt: *cmp.Or(c.Options.ReceivedAt, &q.at), updatedAt: q.at}
	q.stow(&e, cargo{payload, c.Options.Metadata})
	q.write(e)
	return api.Enqueued[any]{Kind: "accepted", Record: q.record(e)}, nil
}

func listPending(q *queue, c *api.QueueCall) (any, error) {
	return q.list(c, q.pendingIndex(c.Options.LaneKey, c.Options.OrderBy), defaultListLimit)
}

func listClaims(q *queue, c *api.QueueCall) (any, error) {
	return q.list(c, q.withStatus(claimed), unlimited)
}

func listFailed(q *queue, c *api.QueueCall) (any, error) {
	return q.list(c, q.withStatus(failed), defaultListLimit)
}

func (q *queue) list(c *api.QueueCall, index store.Key, defaultLimit int64) (any, error) {
	limit, err := listLimit(c.Options.Limit, defaultLimit)
	if err != nil {
		return nil, err
	}
	list := listing{limit: limit, page: c.Page, advice: "pass page, or lower options.limit"}
	for e := range q.events(list.scan(q.tx, index)) {
		if r := q.record(e); (!r.Corrupt || e.status != pending) && !list.add(r) {
			break
		}
	}
	return list.answer()
}
