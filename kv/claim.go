package kv

import (
	"cmp"
	"crypto/rand"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

const (
	// defaultLeaseMs is how long drains respect a claim that named no lease.
	defaultLeaseMs = 30 * 60_000
	// defaultScanLimit is how many events of blocked lanes claimNext passes over.
	defaultScanLimit = 100
	// maxBuried is how many corrupt events one call fails before it gives up looking.
	maxBuried = 100
)

var null = jsontext.Value("null")

// claim claims a pending event, unless it turns out to be corrupt.
func (q *queue) claim(e event, o *api.QueueArguments) (eventRecord, bool) {
	if e.status != pending || q.buryIfCorrupt(e) {
		return eventRecord{}, false
	}
	e.status, e.updatedAt, e.laneFreed = claimed, q.at, false
	e.token, e.ownerID, e.leaseMs = rand.Text(), cmp.Or(o.OwnerID, q.owner.ID), cmp.Or(o.LeaseMs, defaultLeaseMs)
	q.write(e)
	return q.record(e), true
}

// buryIfCorrupt fails an event whose payload cannot be read, so that it blocks nothing.
func (q *queue) buryIfCorrupt(e event) bool {
	if c := q.cargo(e.id); c.readable() {
		return false
	}
	q.buried++
	q.fail(e, api.ReasonCorruptPayload, "")
	return true
}

func claimByID(q *queue, c *api.QueueCall) (any, error) {
	e := q.event(c.ID)
	e.lane = cmp.Or(c.Options.LaneKey, e.lane)
	if record, ok := q.claim(e, &c.Options); ok {
		return record, nil
	}
	return null, nil
}

func claimNext(q *queue, c *api.QueueCall) (any, error) {
	o := &c.Options
	if o.StaleMs != nil {
		q.recoverStale(q.events(q.tx.Scan(q.withStatus(claimed))), *o.StaleMs)
	}
	blocked := nameSet(o.BlockedLaneKeys)
	candidates := q.events(q.tx.Scan(q.pendingIndex("", o.OrderBy)))
	if o.CandidateIDs != nil {
		candidates = q.candidates(o, blocked)
	}
	scanned, scanLimit := int64(0), min(cmp.Or(o.ScanLimit, defaultScanLimit), api.MaxKeysPerCall)
	for e := range candidates {
		if e.lane != "" && blocked[e.lane] {
			scanned++
		} else if record, ok := q.claim(e, o); ok {
			return record, nil
		}
		if scanned >= scanLimit || q.buried >= maxBuried {
			break
		}
	}
	return null, nil
}

// candidates orders the named events that are pending, and blocks the lanes of those that are claimed.
func (q *queue) candidates(o *api.QueueArguments, blocked map[string]bool) iter.Seq[event] {
	var found []event
	for id := range nameSet(o.CandidateIDs) {
		if e := q.event(id); e.status == claimed {
			blocked[e.lane] = true
		} else if e.status == pending {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b event) int {
		if o.OrderBy == "id" {
			return cmp.Compare(a.id, b.id)
		}
		return cmp.Or(cmp.Compare(a.receivedAt, b.receivedAt), cmp.Compare(a.id, b.id))
	})
	return slices.Values(found)
}

func nameSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[api.TrimName(name)] = true
	}
	return set
}

func recoverStaleClaims(q *queue, c *api.QueueCall) (any, error) {
	claims := q.events(q.tx.Scan(q.withStatus(claimed)))
	if c.Options.Claims != nil {
		named := map[string]event{}
		for _, ref := range c.Options.Claims {
			if e := q.event(ref.ID); e.status == claimed && e.heldBy(ref.Token) {
				named[e.id] = e
			}
		}
		claims = slices.Values(slices.SortedFunc(maps.Values(named), func(a, b event) int { return cmp.Compare(a.updatedAt, b.updatedAt) }))
	}
	return stepAnswer(q.recoverStale(claims, *cmp.Or(c.Options.StaleMs, new(int64))))
}

// recoverStale takes one step of releasing claims, given oldest first, that have gone without a refresh.
func (q *queue) recoverStale(claims iter.Seq[event], staleMs int64) (recovered int, more bool) {
	effort := int64(0)
	for e := range claims {
		if e.updatedAt > q.at-staleMs {
			break
		} else if effort >= writeEffort {
			return recovered, true
		}
		if !q.buryIfCorrupt(e) {
			e.countAttempt(q.at)
			q.release(e)
		}
		recovered, effort = recovered+1, effort+e.effort()+e.bytes/bytesPerEffort
	}
	return recovered, false
}
