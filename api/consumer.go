package api

// Limits bound what a consumer may spend, across all of its workers. Zero means not set.
type Limits struct {
	MaxConcurrent int64 `json:"maxConcurrent,omitzero" doc:"Most leases at once."`
	MaxPerPeriod  int64 `json:"maxPerPeriod,omitzero" doc:"Most leases granted in any span of periodMs."`
	PeriodMs      int64 `json:"periodMs,omitzero"`
	LeaseMs       int64 `json:"leaseMs,omitzero"`
	MaxAttempts   int64 `json:"maxAttempts,omitzero"`
}

// Validate refuses limits that make no sense.
func (l Limits) Validate() error {
	for _, limit := range []struct {
		name  string
		value int64
	}{
		{"maxConcurrent", l.MaxConcurrent}, {"maxPerPeriod", l.MaxPerPeriod}, {"periodMs", l.PeriodMs},
		{"leaseMs", l.LeaseMs}, {"maxAttempts", l.MaxAttempts},
	} {
		if err := CheckAmount(limit.name, limit.value); err != nil {
			return err
		}
	}
	if l.MaxPerPeriod > 0 && l.PeriodMs == 0 {
		return Invalidf("maxPerPeriod needs periodMs: give both")
	}
	return nil
}

// CheckAmount refuses a count or a duration that is negative or absurd.
func CheckAmount(field string, value int64) error {
	if value < 0 || value > MaxDurationMs {
		return Invalidf("%s is %d: use a whole number from 0 to %d", field, value, int64(MaxDurationMs))
	}
	return nil
}

// ConsumerPatch is the body of PATCH /v1/consumers/{id}. A limit overrides
// the manifest's; 0 takes the override away.
type ConsumerPatch struct {
	Paused        *bool  `json:"paused,omitzero" doc:"false also ends a cooldown."`
	MaxConcurrent *int64 `json:"maxConcurrent,omitzero"`
	MaxPerPeriod  *int64 `json:"maxPerPeriod,omitzero"`
	PeriodMs      *int64 `json:"periodMs,omitzero"`
	LeaseMs       *int64 `json:"leaseMs,omitzero"`
	MaxAttempts   *int64 `json:"maxAttempts,omitzero"`
}

// ConsumerStatus is a consumer's counts and settings.
type ConsumerStatus struct {
	ConsumerID string `json:"consumerId"`
	Plugin     string `json:"plugin"`
	EffectKind string `json:"effectKind"`
	SubCursor  string `json:"subCursor,omitzero"`

	Pending   int64 `json:"pending"`
	Leased    int64 `json:"leased"`
	Processed int64 `json:"processed"`
	Dead      int64 `json:"dead"`
	Released  int64 `json:"released"`
	Withheld  int64 `json:"withheld" doc:"Of the pending: those that the manifest no longer allows."`
	Failures  int64 `json:"failures" doc:"Attempts reported as failed, ever."`
	Lapses    int64 `json:"lapses" doc:"Leases that ran out, ever."`

	PinnedBytes     int64 `json:"pinnedBytes" doc:"The size of the entries that its open claims cover."`
	OldestPendingAt int64 `json:"oldestPendingAt,omitzero"`
	NextBackstopAt  int64 `json:"nextBackstopAt,omitzero" doc:"When its oldest open claim is released, if a gateway runs until then."`
	LastLeasedAt    int64 `json:"lastLeasedAt,omitzero"`

	Enabled       bool     `json:"enabled"`
	Paused        bool     `json:"paused"`
	CooldownUntil int64    `json:"cooldownUntil,omitzero"`
	Ordered       bool     `json:"ordered"`
	Lanes         []string `json:"lanes"`
	Limits        Limits   `json:"limits" doc:"Those in force."`
}

// Settled reports whether a worker has nothing left to wait for.
func (c ConsumerStatus) Settled() bool {
	return c.Leased == 0 && (c.Pending == c.Withheld || c.Paused || !c.Enabled)
}

// Status answers GET /v1/status.
type Status struct {
	Consumers      []ConsumerStatus `json:"consumers"`
	Nodes          []Node           `json:"nodes"`
	Sessions       int64            `json:"sessions"`
	StoredBytes    int64            `json:"storedBytes" doc:"Of transcripts, before compression."`
	PinnedBytes    int64            `json:"pinnedBytes" doc:"The part of storedBytes that is pinned."`
	NextBackstopAt int64            `json:"nextBackstopAt,omitzero"`
}
