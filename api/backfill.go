package api

// BackfillRequest is the body of POST /v1/backfills.
type BackfillRequest struct {
	ConsumerID string   `json:"consumerId"`
	SessionIDs []string `json:"sessionIds,omitzero"`
	SessionFilter
	Replay bool `json:"replay,omitzero" doc:"Also give it what it has had before, under a new workId."`
	DryRun bool `json:"dryRun,omitzero" doc:"Only count."`
}

// BackfillState is where a backfill stands.
type BackfillState string

// The states of a backfill.
const (
	BackfillPlanned    BackfillState = "planned" // a dry run
	BackfillQueueing   BackfillState = "queueing"
	BackfillQueued     BackfillState = "queued"
	BackfillCancelling BackfillState = "cancelling"
	BackfillCancelled  BackfillState = "cancelled"
)

// Backfill is history given to one consumer.
type Backfill struct {
	ID         string        `json:"id,omitzero"`
	ConsumerID string        `json:"consumerId"`
	State      BackfillState `json:"state"`
	Replay     bool          `json:"replay"`
	CreatedAt  int64         `json:"createdAt"`
	Sessions   int64         `json:"sessions" doc:"Claims made, or that would be."`
	Bytes      int64         `json:"bytes"`
	Pruned     int64         `json:"pruned" doc:"Sessions passed over because their transcript is gone."`
	Open       int64         `json:"open" doc:"Its claims that are pending, leased or dead."`
	Cancelled  int64         `json:"cancelled" doc:"Its claims that the cancellation released."`
}

// BackfillList answers GET /v1/backfills, newest first.
type BackfillList struct {
	Backfills []Backfill `json:"backfills"`
}
