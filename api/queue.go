package api

import "github.com/go-json-experiment/json/jsontext"

// Limits on an ingress event. Its id, lane, account and owner are held to MaxIDBytes.
const (
	MaxPayloadBytes = 4 << 20 // and its metadata likewise
	MaxPayloadDepth = 1000
)

// QueueOptions names an ingress queue.
type QueueOptions struct {
	AccountID string `json:"accountId,omitzero" doc:"Default: default."`
}

// QueueCall is the body of POST /v1/state/queue/{method}. Each method reads the members that it needs.
type QueueCall struct {
	Store   QueueOptions `json:"store,omitzero"`
	ClaimID string       `json:"claimId,omitzero" doc:"Refuse the call unless this lease on a session's work is still held."`
	EventRef
	Payload jsontext.Value `json:"payload,omitzero"`
	Options QueueArguments `json:"options,omitzero"`
	Page    *Page          `json:"page,omitzero" doc:"With the listings, in place of options.limit."`
}

// EventRef names a pending event by its id alone, or a claimed one by its id and the claim's token.
type EventRef struct {
	ID    string `json:"id,omitzero"`
	Token string `json:"token,omitzero"`
}

// QueueArguments holds the options of all the queue's methods.
type QueueArguments struct {
	Now        *int64         `json:"now,omitzero" doc:"The time to record or measure from, if not the gateway's."`
	Metadata   jsontext.Value `json:"metadata,omitzero" doc:"With enqueue and complete."`
	ReceivedAt *int64         `json:"receivedAt,omitzero" doc:"With enqueue."`
	LaneKey    string         `json:"laneKey,omitzero" doc:"Set by enqueue and claim; a filter for listPending and wait."`
	Limit      jsontext.Value `json:"limit,omitzero" doc:"With the listings and take: a number, or the string all."`
	OrderBy    string         `json:"orderBy,omitzero" enum:"received,id"`
	OwnerID    string         `json:"ownerId,omitzero" doc:"With claim, claimNext and take."`

	BlockedLaneKeys []string `json:"blockedLaneKeys,omitzero" doc:"With claimNext."`
	CandidateIDs    []string `json:"candidateIds,omitzero" doc:"With claimNext."`
	ScanLimit       int64    `json:"scanLimit,omitzero" doc:"With claimNext. Default 100."`

	StaleMs *int64     `json:"staleMs,omitzero" doc:"With recoverStaleClaims and claimNext."`
	Claims  []EventRef `json:"claims,omitzero" doc:"With recoverStaleClaims: only these."`

	LastError     string `json:"lastError,omitzero" doc:"With release."`
	RecordAttempt *bool  `json:"recordAttempt,omitzero" doc:"With release. Default true."`
	RetryAfterMs  int64  `json:"retryAfterMs,omitzero" doc:"With release and recordAttempt false: how long drains leave the lane alone."`
	Reason        string `json:"reason,omitzero" doc:"With fail."`
	Message       string `json:"message,omitzero" doc:"With fail."`
	Repeatable    bool   `json:"repeatable,omitzero" doc:"With complete: also true if this claim has completed it already."`

	Retry     *RetryPolicy `json:"retry,omitzero" doc:"With take and release: apply a drain's failure rules."`
	LeaseMs   int64        `json:"leaseMs,omitzero" doc:"With the claiming methods: how long drains respect the claim after each refresh."`
	FreeLane  bool         `json:"freeLane,omitzero" doc:"With refreshClaim: let drains start the lane's next event."`
	WaitMs    int64        `json:"waitMs,omitzero" doc:"With wait."`
	UntilIdle bool         `json:"untilIdle,omitzero" doc:"With wait: answer as well when the queue is idle."`
	Arrivals  int64        `json:"arrivals,omitzero" doc:"With wait on a lane: its last answer."`

	PruneOptions
}

// PruneOptions says which events prune deletes. A limit that is left out does not apply.
type PruneOptions struct {
	PendingTTLMs        *int64   `json:"pendingTtlMs,omitzero"`
	CompletedTTLMs      *int64   `json:"completedTtlMs,omitzero"`
	FailedTTLMs         *int64   `json:"failedTtlMs,omitzero"`
	PendingMaxEntries   *int64   `json:"pendingMaxEntries,omitzero"`
	CompletedMaxEntries *int64   `json:"completedMaxEntries,omitzero"`
	FailedMaxEntries    *int64   `json:"failedMaxEntries,omitzero"`
	ProtectIDs          []string `json:"protectIds,omitzero"`
}

// RetryPolicy is what a drain does with an event that failed, or whose worker vanished.
type RetryPolicy struct {
	MaxAttempts        int64 `json:"maxAttempts,omitzero" doc:"Default 8."`
	DeadLetterMinAgeMs int64 `json:"deadLetterMinAgeMs,omitzero" doc:"Go on past maxAttempts until the event is this old. Default 0."`
	BaseMs             int64 `json:"baseMs,omitzero" doc:"The first delay, which then doubles. Default 1000."`
	MaxMs              int64 `json:"maxMs,omitzero" doc:"The longest delay. Default 180000."`
}

// The reasons with which the gateway itself fails an event.
const (
	ReasonRetryLimit     = "retry-limit-exceeded"
	ReasonCorruptPayload = "corrupt_payload"
)

// What wait answers about a whole queue.
const (
	QueueReady = "ready" // take has something to do
	QueueBusy  = "busy"  // every open event is claimed, backing off or behind one that is
	QueueIdle  = "idle"  // no event is pending or claimed
)

// EventName says which event of which queue a record is about.
type EventName struct {
	ID        string `json:"id"`
	ChannelID string `json:"channelId" doc:"The plugin's id."`
	AccountID string `json:"accountId"`
	QueueName string `json:"queueName"`
}

// QueueEvent is the record of an ingress event. A completed one keeps only its
// name, completedAt and the metadata that it was completed with.
type QueueEvent[T any] struct {
	EventName
	Payload       T              `json:"payload,omitzero"`
	Metadata      jsontext.Value `json:"metadata,omitzero"`
	ReceivedAt    int64          `json:"receivedAt"`
	UpdatedAt     int64          `json:"updatedAt"`
	LaneKey       string         `json:"laneKey,omitzero"`
	Attempts      int64          `json:"attempts" doc:"Those that have ended badly."`
	LastAttemptAt int64          `json:"lastAttemptAt,omitzero"`
	LastError     string         `json:"lastError,omitzero"`
	Claim         EventClaim     `json:"claim,omitzero"`
	CompletedAt   int64          `json:"completedAt,omitzero"`
	FailedAt      int64          `json:"failedAt,omitzero"`
	Reason        string         `json:"reason,omitzero"`
	Message       string         `json:"message,omitzero"`
	Corrupt       bool           `json:"corrupt,omitzero" doc:"The stored payload is unreadable, and left out."`
}

// Ref names the event, and its claim if it has one.
func (e *QueueEvent[T]) Ref() EventRef { return EventRef{ID: e.ID, Token: e.Claim.Token} }

// EventClaim is someone's hold on an event.
type EventClaim struct {
	Token     string `json:"token"`
	OwnerID   string `json:"ownerId"`
	ClaimedAt int64  `json:"claimedAt" doc:"Or last refreshed."`
}

// Enqueued answers enqueue. R is a QueueEvent.
type Enqueued[R any] struct {
	Kind      string `json:"kind" enum:"accepted,pending,claimed,completed,failed"`
	Duplicate bool   `json:"duplicate"`
	Record    R      `json:"record"`
}

// Resubmitted answers resubmit. R is a QueueEvent.
type Resubmitted[R any] struct {
	Kind     string `json:"kind" enum:"resubmitted,not-found,completed,active,unrecoverable"`
	Status   string `json:"status,omitzero" enum:"pending,claimed" doc:"With active."`
	Record   R      `json:"record,omitzero"`
	Previous R      `json:"previous,omitzero"`
}
