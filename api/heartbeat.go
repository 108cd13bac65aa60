package api

// Limits on heartbeats.
const (
	MaxPendingWakes = 1000    // of one plugin
	MaxHeartbeatMs  = 600_000 // for a host to report on a run
)

// WakeIntent says which guards a request for a heartbeat faces.
type WakeIntent string

// The intents. All but WakeManual face the flood guard.
const (
	WakeScheduled WakeIntent = "scheduled" // dropped unless the host's period has passed
	WakeTask      WakeIntent = "task"      // as WakeEvent, but never merged with the others
	WakeEvent     WakeIntent = "event"     // keeps its distance from the agent's last heartbeat
	WakeImmediate WakeIntent = "immediate"
	WakeManual    WakeIntent = "manual"
)

// Wake says whom a heartbeat is for and why. With no target it is for every agent.
type Wake struct {
	Target
	Reason   string   `json:"reason,omitzero" doc:"Default: requested."`
	Delivery WakeSink `json:"heartbeat,omitzero"`
}

// WakeSink overrides where the host delivers a heartbeat's reply.
type WakeSink struct {
	Target string `json:"target,omitzero" doc:"none keeps the run internal."`
}

// WakeRequest is the body of POST /v1/heartbeats.
type WakeRequest struct {
	Wake
	Source     string     `json:"source,omitzero" doc:"Default: other."`
	Intent     WakeIntent `json:"intent,omitzero" enum:"scheduled,task,event,immediate,manual" doc:"Default: immediate."`
	CoalesceMs *int64     `json:"coalesceMs,omitzero" doc:"How long to wait for more requests. Default 250."`
}

// HeartbeatQuery is the query of GET /v1/heartbeats.
type HeartbeatQuery struct {
	EveryMs int64 `json:"everyMs,omitzero" doc:"The host's period, for scheduled requests. Default 30 minutes."`
}

// Heartbeat is one line of GET /v1/heartbeats: a run that the host is to make.
type Heartbeat struct {
	ID string `json:"id"`
	Wake
	Source string     `json:"source"`
	Intent WakeIntent `json:"intent" enum:"scheduled,task,event,immediate,manual"`
	Plugin string     `json:"plugin,omitzero" doc:"Who asked. Absent if a host did."`
}

// The statuses of a HeartbeatResult.
const (
	HeartbeatRan     = "ran"
	HeartbeatSkipped = "skipped"
	HeartbeatFailed  = "failed"
)

// HeartbeatResult says how a run went.
type HeartbeatResult struct {
	Status     string `json:"status" enum:"ran,skipped,failed"`
	DurationMs *int64 `json:"durationMs,omitzero" doc:"With ran. Default: as the gateway measured it."`
	Reason     string `json:"reason,omitzero" doc:"With skipped and failed."`
	RetryAtMs  int64  `json:"retryAtMs,omitzero" doc:"With skipped: when to try again."`
	Retryable  bool   `json:"retryable,omitzero" doc:"With failed: the host broke off, so a requested run is tried again."`
}
