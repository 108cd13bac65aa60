package api

// DiagnosticType is the type of every Diagnostic.
const DiagnosticType = "session_consumer_claim"

// The events of diagnostics.
const (
	EventDead     = "dlq_terminal"
	EventBackstop = "backstop_released"
	EventSkipped  = "skipped_backlog" // the backstop, for a disabled consumer
)

// Diagnostic reports a claim that ended without being processed.
type Diagnostic struct {
	Type         string `json:"type"`
	Event        string `json:"event" enum:"dlq_terminal,backstop_released,skipped_backlog"`
	ConsumerID   string `json:"consumerId"`
	LaneID       string `json:"laneId"`
	SessionID    string `json:"sessionId,omitzero"`
	Reason       string `json:"reason"`
	AttemptCount int    `json:"attemptCount,omitzero"`
	WorkID       string `json:"workId"`
	Timestamp    int64  `json:"timestamp"`
	Cursor       string `json:"cursor" doc:"Pass as after to get what follows."`
}

// DiagnosticQuery is the query of GET /v1/diagnostics. Without after, it
// gives the latest events; after=0 starts from the oldest that is kept.
type DiagnosticQuery struct {
	Page
	WaitMs int64 `json:"waitMs,omitzero" doc:"How long to wait when there is none."`
}

// Diagnostics answers GET /v1/diagnostics, oldest first.
type Diagnostics struct {
	Events []Diagnostic `json:"events"`
	Next   string       `json:"next" doc:"Pass as after to follow."`
	Missed bool         `json:"missed,omitzero" doc:"Events after the cursor were dropped to keep the log bounded."`
}
