package api

import "github.com/go-json-experiment/json/jsontext"

// Limits on live events.
const (
	MaxEventBytes   = 1 << 20 // an event's data or message
	MaxBacklogBytes = 8 << 20 // what waits for one subscriber
)

// AgentEvent is something that happened in an agent's run.
type AgentEvent struct {
	RunID      string         `json:"runId"`
	Seq        int64          `json:"seq,omitzero" doc:"Counts from 1 in each run. The gateway counts unless the host does."`
	Stream     string         `json:"stream" doc:"Such as lifecycle, tool or assistant."`
	Time       int64          `json:"ts,omitzero" doc:"Default: now."`
	Data       jsontext.Value `json:"data,omitzero" doc:"An object. Default: an empty one."`
	AgentID    string         `json:"agentId,omitzero"`
	SessionID  string         `json:"sessionId,omitzero"`
	SessionKey string         `json:"sessionKey,omitzero"`
}

// TranscriptUpdate says that a session's transcript has grown.
type TranscriptUpdate struct {
	SessionID  string         `json:"sessionId"`
	AgentID    string         `json:"agentId,omitzero"`
	SessionKey string         `json:"sessionKey,omitzero"`
	Message    jsontext.Value `json:"message,omitzero"`
	MessageID  string         `json:"messageId,omitzero"`
	MessageSeq int            `json:"messageSeq,omitzero"`
	RunID      string         `json:"runId,omitzero"`
	Revision   int            `json:"revision,omitzero" doc:"Set by the gateway, when the session has ended."`
}

// Visibility is what decides who hears of an event, beside its session's id and key.
type Visibility struct {
	LaneID   *string     `json:"laneId,omitzero" doc:"Derived from sessionKey when absent."`
	Scopes   []string    `json:"scopes,omitzero"`
	Kind     SessionKind `json:"kind,omitzero" enum:"subagent,cron,heartbeat"`
	ParentID string      `json:"parentSessionId,omitzero"`
}

// HostEvent is an agent event or a transcript update, as a host publishes it.
type HostEvent struct {
	Agent      *AgentEvent       `json:"agent,omitzero"`
	Transcript *TranscriptUpdate `json:"transcript,omitzero"`
	Visibility
}

// Published answers one call of POST /v1/batch/events.
type Published struct {
	Subscribers int `json:"subscribers" doc:"How many were allowed to hear of it."`
}

// EventType says what a line of GET /v1/events is.
type EventType string

// The types of Event.
const (
	EventSubscribed EventType = "subscribed" // the first line: whatever happens from now on follows
	EventAgent      EventType = "agent"
	EventTranscript EventType = "transcript"
	EventMissed     EventType = "missed" // events may have been lost at this place
)

// EventQuery is the query of GET /v1/events.
type EventQuery struct {
	Type EventType `json:"type,omitzero" enum:"agent,transcript" doc:"Default: both."`
}

// Event is one line of GET /v1/events.
type Event struct {
	Type       EventType         `json:"type" enum:"subscribed,agent,transcript,missed"`
	Agent      *AgentEvent       `json:"agent,omitzero"`
	Transcript *TranscriptUpdate `json:"transcript,omitzero"`
	Missed     int               `json:"missed,omitzero" doc:"How many, if that is known."`
}
