package api

// Outcome says how a session ended.
type Outcome string

// The outcomes.
const (
	OutcomeCompleted Outcome = "completed"
	OutcomeAborted   Outcome = "aborted"
	OutcomeUnknown   Outcome = "unknown"
)

// SessionKind labels a session that no person started. A consumer gets such
// sessions only if its consumeKinds ask for them.
type SessionKind string

// The kinds of sessions. A person's chat has none.
const (
	SessionSubagent  SessionKind = "subagent"
	SessionCron      SessionKind = "cron"
	SessionHeartbeat SessionKind = "heartbeat"
)

// SessionHeader is everything about an ended session but its entries.
type SessionHeader struct {
	SessionID  string      `json:"sessionId"`
	AgentID    string      `json:"agentId,omitzero"`
	SessionKey string      `json:"sessionKey,omitzero"`
	LaneID     *string     `json:"laneId,omitzero" doc:"Derived from sessionKey when absent."`
	Outcome    Outcome     `json:"outcome,omitzero" enum:"completed,aborted,unknown"`
	Scopes     []string    `json:"scopes,omitzero"`
	Kind       SessionKind `json:"kind,omitzero" enum:"subagent,cron,heartbeat" doc:"Derived from sessionKey when absent."`
	ParentID   string      `json:"parentSessionId,omitzero" doc:"The session that spawned this one, or that it was forked from."`
	EndedAt    int64       `json:"endedAt,omitzero" doc:"Default: the last entry's timestamp, or else now."`
	StoreOnly  bool        `json:"storeOnly,omitzero" doc:"Create no claims; a backfill can do that later."`
	Continues  *Position   `json:"continues,omitzero" doc:"The entries follow this position. Must come before entries."`
}

// Position is a place in a stored transcript.
type Position struct {
	Revision int `json:"revision"`
	Seq      int `json:"seq"`
}

// Session is the body of POST /v1/sessions.
type Session struct {
	SessionHeader
	Entries []Entry `json:"entries"`
}

// SessionEnded answers POST /v1/sessions.
type SessionEnded struct {
	SessionID string `json:"sessionId"`
	Revision  int    `json:"revision"`
	Duplicate bool   `json:"duplicate"`
}

// SessionSummary is a session in a listing.
type SessionSummary struct {
	SessionID  string      `json:"sessionId"`
	LaneID     string      `json:"laneId"`
	AgentID    string      `json:"agentId,omitzero"`
	SessionKey string      `json:"sessionKey,omitzero"`
	Kind       SessionKind `json:"kind,omitzero"`
	ParentID   string      `json:"parentSessionId,omitzero"`
	Outcome    Outcome     `json:"outcome,omitzero"`
	Scopes     []string    `json:"scopes,omitzero"`
	Revision   int         `json:"revision"`
	Entries    int         `json:"entries"`
	Bytes      int64       `json:"bytes" doc:"Of the stored transcript, before compression."`
	EndedAt    int64       `json:"endedAt"`
	AcceptedAt int64       `json:"acceptedAt"`
	Pinned     bool        `json:"pinned"`
	Pruned     bool        `json:"pruned"`
	Purged     bool        `json:"purged,omitzero"`
}

// SessionInfo answers GET /v1/sessions/{id}.
type SessionInfo struct {
	SessionSummary
	Claims  []ClaimInfo `json:"claims"`
	Skipped []Skip      `json:"skipped" doc:"The consumers that have no claim on this session, and why."`
}

// Skip explains why a consumer has no claim on a session.
type Skip struct {
	ConsumerID string `json:"consumerId"`
	Reason     string `json:"reason"`
}

// SessionFilter selects sessions. Every part that is set must match.
type SessionFilter struct {
	LaneID *string `json:"laneId,omitzero" doc:"A lane id or a lane filter."`
	Since  int64   `json:"since,omitzero" doc:"Ended at or after this time."`
	Until  int64   `json:"until,omitzero" doc:"Ended before this time."`
}

// SessionQuery is the query of GET /v1/sessions.
type SessionQuery struct {
	SessionFilter
	Page
}

// SessionList answers GET /v1/sessions, newest first.
type SessionList struct {
	Sessions []SessionSummary `json:"sessions"`
	Next     string           `json:"next,omitzero" doc:"Present while there may be more, even after a short page."`
}

// PinQuery is the body of POST /v1/pins.
type PinQuery struct {
	SessionIDs []string `json:"sessionIds"`
}

// Pins answers POST /v1/pins. A session in neither list is known and free.
type Pins struct {
	Pinned  []string `json:"pinned"`
	Unknown []string `json:"unknown" doc:"Never received, so not safe to delete either."`
}

// Purged answers DELETE /v1/sessions/{id}.
type Purged struct {
	SessionID string   `json:"sessionId"`
	Released  int      `json:"released" doc:"Open claims that the purge closed."`
	ReadBy    []string `json:"readBy" doc:"Consumers that held a lease on it, and so may have a copy."`
}
