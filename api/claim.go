package api

import "github.com/go-json-experiment/json/jsontext"

// ClaimSchemaVersion is the version of the Claim payload.
const ClaimSchemaVersion = 1

// ClaimState is where a claim stands.
type ClaimState string

// The states of a claim. The first three pin its session.
const (
	StatePending   ClaimState = "pending"
	StateLeased    ClaimState = "leased"
	StateDead      ClaimState = "dead"
	StateProcessed ClaimState = "processed"
	StateReleased  ClaimState = "released"
)

// ClaimRequest is the body of POST /v1/claims.
type ClaimRequest struct {
	EffectKind string  `json:"effectKind,omitzero"`
	SubCursor  string  `json:"subCursor,omitzero"`
	LaneID     *string `json:"laneId,omitzero"`
	Limit      int     `json:"limit,omitzero" doc:"Default 1; more than 1000 is cut to that."`
	LeaseMs    int64   `json:"leaseMs,omitzero"`
	WaitMs     int64   `json:"waitMs,omitzero" doc:"How long to wait when there is no work."`
	LeaseOwner string  `json:"leaseOwner,omitzero" doc:"A name for this worker, shown to operators."`
	Inline     View    `json:"inline,omitzero" enum:"full,conversation" doc:"Send this view of small transcripts along, as entries."`
}

// Claims answers POST /v1/claims.
type Claims struct {
	Claims []Claim `json:"claims"`
}

// Claim is one lease on a consumer's work for a session.
type Claim struct {
	ClaimID        string      `json:"claimId" doc:"Names this lease; the fencing token."`
	WorkID         string      `json:"workId" doc:"The same on every attempt; an idempotency key."`
	SessionID      string      `json:"sessionId"`
	ConsumerID     string      `json:"consumerId"`
	LaneID         string      `json:"laneId"`
	EffectKind     string      `json:"effectKind"`
	SubCursor      string      `json:"subCursor,omitzero"`
	SchemaVersion  int         `json:"schemaVersion"`
	AttemptCount   int         `json:"attemptCount"`
	LeaseOwner     string      `json:"leaseOwner,omitzero"`
	AgentID        string      `json:"agentId,omitzero"`
	SessionKey     string      `json:"sessionKey,omitzero"`
	Outcome        Outcome     `json:"outcome,omitzero"`
	SessionKind    SessionKind `json:"sessionKind,omitzero"`
	ParentID       string      `json:"parentSessionId,omitzero"`
	Revision       int         `json:"revision"`
	FromSeq        int         `json:"fromSeq"`
	ToSeq          int         `json:"toSeq"`
	LeaseExpiresAt int64       `json:"leaseExpiresAt"`
	LeaseMs        int64       `json:"leaseMs" doc:"The lease's length, for a worker whose clock differs."`
	Transcript     string      `json:"transcript" doc:"The path of the transcript route."`

	// Entries is a JSON array of Entry, left undecoded until someone reads it.
	Entries jsontext.Value `json:"entries,omitzero" doc:"The inline view of the claim's range, if asked for and small."`
}

// TranscriptQuery is the query of the transcript routes.
type TranscriptQuery struct {
	View    View `json:"view,omitzero" enum:"full,conversation"`
	FromSeq int  `json:"fromSeq,omitzero" doc:"Default: the start of the claim's range. 1 gives the session so far."`
}

// AckKind says how a lease ends.
type AckKind string

// The kinds of ack.
const (
	AckProcessed AckKind = "processed"
	AckFailed    AckKind = "failed"
	AckDeferred  AckKind = "deferred"
)

// Ack is the body of POST /v1/claims/{claimId}/ack.
type Ack struct {
	Kind         AckKind `json:"kind" enum:"processed,failed,deferred"`
	Writes       []Write `json:"writes,omitzero" doc:"With processed: state changes that commit with the ack."`
	Error        string  `json:"error,omitzero" doc:"With failed."`
	Retryable    *bool   `json:"retryable,omitzero" doc:"With failed. Default true."`
	RetryAfterMs int64   `json:"retryAfterMs,omitzero" doc:"With deferred."`
	Cooldown     bool    `json:"cooldown,omitzero" doc:"With deferred: the whole consumer waits for retryAfterMs."`
}

// ClaimAck is one call of POST /v1/batch/acks.
type ClaimAck struct {
	ClaimID string `json:"claimId"`
	Ack
}

// Acked answers an ack with the state that it left the claim in.
type Acked struct {
	State ClaimState `json:"state"`
}

// Renewal is the body of POST /v1/claims/{claimId}/renew.
type Renewal struct {
	LeaseMs int64 `json:"leaseMs,omitzero" doc:"Default: the lease's present length."`
}

// Renewed answers a Renewal.
type Renewed struct {
	LeaseExpiresAt int64 `json:"leaseExpiresAt"`
}

// NoticeQuery is the query of GET /v1/notices.
type NoticeQuery struct {
	EffectKind string `json:"effectKind,omitzero"`
}

// Notice is one line of GET /v1/notices: there is work to claim.
type Notice struct {
	EffectKind string `json:"effectKind"`
}

// ClaimInfo is a claim as operators see it.
type ClaimInfo struct {
	WorkID         string     `json:"workId"`
	ConsumerID     string     `json:"consumerId"`
	SessionID      string     `json:"sessionId"`
	LaneID         string     `json:"laneId"`
	State          ClaimState `json:"state"`
	Why            string     `json:"why" doc:"The state in words: what it waits for, or how it ended."`
	AttemptCount   int        `json:"attemptCount"`
	Revision       int        `json:"revision"`
	FromSeq        int        `json:"fromSeq"`
	ToSeq          int        `json:"toSeq"`
	CreatedAt      int64      `json:"createdAt"`
	UpdatedAt      int64      `json:"updatedAt"`
	NotBefore      int64      `json:"notBefore,omitzero"`
	LeaseOwner     string     `json:"leaseOwner,omitzero"`
	LeaseExpiresAt int64      `json:"leaseExpiresAt,omitzero"`
	LastError      string     `json:"lastError,omitzero"`
	Attempts       []Attempt  `json:"attempts" doc:"The leases that have ended, oldest first."`
}

// Attempt is a lease that has ended.
type Attempt struct {
	StartedAt  int64  `json:"startedAt"`
	EndedAt    int64  `json:"endedAt"`
	Result     string `json:"result" enum:"processed,failed,deferred,lapsed,revoked"`
	Error      string `json:"error,omitzero"`
	LeaseOwner string `json:"leaseOwner,omitzero"`
}
