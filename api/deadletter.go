package api

// DeadFilter selects dead claims. Every part that is set must match.
type DeadFilter struct {
	ConsumerID string `json:"consumerId,omitzero" doc:"Required to redrive or discard."`
	SessionID  string `json:"sessionId,omitzero"`
	WorkID     string `json:"workId,omitzero"`
	Error      string `json:"error,omitzero" doc:"Text that the last error contains, or the error of a group."`
	SessionFilter

	Group *string `json:"group,omitzero" doc:"The error of a group, which selects that group alone."`
}

// DeadQuery is the query of GET /v1/dlq.
type DeadQuery struct {
	DeadFilter
	Page
}

// DeadList answers GET /v1/dlq.
type DeadList struct {
	Claims []ClaimInfo `json:"claims"`
	Next   string      `json:"next,omitzero" doc:"Present while there may be more, even after a short page."`
}

// DeadGroup is a consumer's dead claims that failed alike.
type DeadGroup struct {
	ConsumerID string `json:"consumerId"`
	Error      string `json:"error" doc:"The last line of the error, with long numbers and ids as #."`
	Count      int    `json:"count"`
	LastAt     int64  `json:"lastAt"`
}

// DeadGroups answers GET /v1/dlq/groups, largest first.
type DeadGroups struct {
	Groups []DeadGroup `json:"groups"`
}

// Redriven answers POST /v1/dlq/redrive.
type Redriven struct {
	Redriven int `json:"redriven"`
}

// Discarded answers POST /v1/dlq/discard.
type Discarded struct {
	Discarded int `json:"discarded"`
}
