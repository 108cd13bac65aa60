package kv

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

// status is where an ingress event stands. The last two are tombstones, which keep its id taken.
type status uint8

const (
	absent status = iota
	pending
	claimed
	completed
	failed
)

func (s status) String() string {
	return [...]string{"absent", "pending", "claimed", "completed", "failed"}[s]
}

// event is an ingress queue's row.
type event struct {
	id     string // from its key
	status status
	bytes  int64 // of its cargo
	lane   string

	receivedAt int64
	updatedAt  int64 // which is also when it was claimed, completed or failed

	attempts      int64
	lastAttemptAt int64
	lastError     string

	token, ownerID string // of its claim. A tombstone keeps the token that made it.
	leaseMs        int64
	laneFreed      bool

	reason, message string
}

func (e *event) Fields(c *pack.Codec) {
	pack.Number(c, &e.status)
	pack.Number(c, &e.bytes)
	pack.Text(c, &e.lane)
	pack.Number(c, &e.receivedAt)
	pack.Number(c, &e.updatedAt)
	pack.Number(c, &e.attempts)
	pack.Number(c, &e.lastAttemptAt)
	pack.Text(c, &e.lastError)
	pack.Text(c, &e.token)
	pack.Text(c, &e.ownerID)
	pack.Number(c, &e.leaseMs)
	pack.Flag(c, &e.laneFreed)
	pack.Text(c, &e.reason)
	pack.Text(c, &e.message)
}

// drainLane is the lane as drains see it: an event without one runs alone.
func (e *event) drainLane() string { return cmp.Or(e.lane, e.id) }

// cargo is an event's JSON. It lies apart, so that a change of status does not write it again.
type cargo struct{ payload, metadata jsontext.Value }

func (c *cargo) Fields(codec *pack.Codec) {
	pack.Bytes(codec, &c.payload)
	pack.Bytes(codec, &c.metadata)
}

func (c *cargo) readable() bool {
	return c.payload.IsValid() && (c.metadata == nil || c.metadata.IsValid())
}

type eventRecord = api.QueueEvent[jsontext.Value]

// tombstoneRecord is what remains of a completed event.
type tombstoneRecord struct {
	api.EventName
	CompletedAt int64          `json:"completedAt"`
	Metadata    jsontext.Value `json:"metadata,omitzero"`
}

func (q *queue) eventName(id string) api.EventName {
	plugin, _ := jsontext.AppendQuote(nil, q.owner.ID) // both are valid UTF-8, having come as JSON
	account, _ := jsontext.AppendQuote(nil, q.name)
	return api.EventName{ID: id, ChannelID: q.owner.ID, AccountID: q.name, QueueName: "[" + string(plugin) + "," + string(account) + "]"}
}

// record describes an event that is not completed.
func (q *queue) record(e event) eventRecord {
	r := eventRecord{
		EventName: q.eventName(e.id), ReceivedAt: e.receivedAt, UpdatedAt: e.updatedAt, LaneKey: e.lane,
		Attempts: e.attempts, LastAttemptAt: e.lastAttemptAt, LastError: e.lastError,
	}
	if c := q.cargo(e.id); c.readable() {
		r.Payload, r.Metadata = c.payload, c.metadata
	} else {
		r.Corrupt = true
	}
	switch e.status {
	case claimed:
		r.Claim = api.EventClaim{Token: e.token, OwnerID: e.ownerID, ClaimedAt: e.updatedAt}
	case failed:
		r.FailedAt, r.Reason, r.Message = e.updatedAt, e.reason, e.message
	}
	return r
}

// anyRecord describes an event of any status.
func (q *queue) anyRecord(e event) any {
	if e.status != completed {
		return q.record(e)
	}
	r := tombstoneRecord{EventName: q.eventName(e.id), CompletedAt: e.updatedAt}
	if metadata := q.cargo(e.id).metadata; metadata.IsValid() {
		r.Metadata = metadata
	}
	return r
}

// heldBy reports whether a reference may act on the event: with a token if it is claimed, and with none if it is pending.
func (e *event) heldBy(token string) bool {
	return e.status == pending && token == "" || e.status == claimed && token == e.token
}

func (e *event) countAttempt(at int64) { e.attempts, e.lastAttemptAt = e.attempts+1, at }

// effort is the cost of changing the event, whose id and lane are in each of its indexes.
func (e *event) effort() int64 { return 1 + int64(len(e.id)+len(e.lane)+len(e.lastError))/128 }
