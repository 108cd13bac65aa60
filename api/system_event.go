package api

import "github.com/go-json-experiment/json/jsontext"

// Limits on system events.
const (
	MaxSystemEvents     = 20       // in one session's queue
	MaxSystemEventBytes = 32 << 10 // text, context key and delivery context together
)

// Target names a session that may still be running.
type Target struct {
	AgentID    string `json:"agentId,omitzero" doc:"Needed unless sessionKey starts with agent:ID:."`
	SessionKey string `json:"sessionKey,omitzero"`
}

// SystemNote is what a system event says.
type SystemNote struct {
	Text            string         `json:"text"`
	ContextKey      string         `json:"contextKey,omitzero" doc:"The subject, for refusing duplicates and for replace."`
	DeliveryContext jsontext.Value `json:"deliveryContext,omitzero" doc:"An object that tells the host where a reply goes."`
}

// SystemEventRequest is the body of POST /v1/system-events.
type SystemEventRequest struct {
	Target
	SystemNote
	Replace bool `json:"replace,omitzero" doc:"Remove the caller's events with this contextKey and deliveryContext first."`
}

// SystemEventQueued answers a SystemEventRequest.
type SystemEventQueued struct {
	Queued bool `json:"queued" doc:"False for an empty text or a duplicate."`
}

// SystemEvent is a note that waits for a session's next turn.
type SystemEvent struct {
	ID string `json:"id"`
	SystemNote
	Time   int64  `json:"ts"`
	Plugin string `json:"plugin,omitzero" doc:"Who left it. Absent if a host did."`
}

// SystemEventDrain is the body of POST /v1/system-events/drain.
type SystemEventDrain struct {
	Target
	IDs []string `json:"ids,omitzero" doc:"Take only these."`
}

// SystemEvents is a queue's events, oldest first.
type SystemEvents struct {
	Events []SystemEvent `json:"events"`
}
