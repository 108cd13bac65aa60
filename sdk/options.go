package sdk

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/postlude-dev/postlude/api"
)

const maxConcurrency = 10_000

// WorkOptions configures [Client.Work]. The zero value works all of a
// plugin's claims, one at a time.
type WorkOptions struct {
	// Concurrency is how many claims are held and handled at once. Default 1.
	Concurrency int

	// EffectKind, SubCursor and LaneID, where set, narrow what is claimed.
	EffectKind string
	SubCursor  string
	LaneID     *string

	// View is the view in which a Job gives its transcript. Default: full.
	View api.View
	// SkipInline stops small transcripts from coming with their claims, for a
	// handler that seldom reads them.
	SkipInline bool

	// Lease is how soon a claim comes back if this process dies. Leases are
	// renewed, so it does not limit a handler. Default: the consumer's.
	Lease time.Duration
	// LeaseOwner names this worker to operators. Default: host name and process id.
	LeaseOwner string
	// RunLimit cancels a handler that runs longer, as a retryable failure. Default: none.
	RunLimit time.Duration
	// Grace is how long handlers may go on after Work's context ends, before
	// their own are cancelled. Default: none.
	Grace time.Duration

	// UntilIdle makes Work return once every consumer that it serves is
	// settled. It waits for retries, deferrals and other workers' leases.
	UntilIdle bool

	// OnDone is told how each claim ended. It may be called concurrently.
	OnDone func(Report)
	// Logger hears of outages, panics and claims that could not be acked. Default: slog's.
	Logger *slog.Logger
}

func (o *WorkOptions) setDefaults() {
	o.Concurrency = cmp.Or(o.Concurrency, 1)
	o.View = cmp.Or(o.View, api.ViewFull)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.LeaseOwner == "" {
		host, _ := os.Hostname() // the process id is name enough without it
		o.LeaseOwner = fmt.Sprintf("%s:%d", host, os.Getpid())
	}
}

func (o *WorkOptions) validate() error {
	switch {
	case o.Concurrency < 1 || o.Concurrency > maxConcurrency:
		return api.Invalidf("concurrency is %d: use 1 to %d", o.Concurrency, maxConcurrency)
	case o.Lease < 0 || o.RunLimit < 0 || o.Grace < 0:
		return api.Invalidf("the lease (%v), run limit (%v) and grace (%v) cannot be negative", o.Lease, o.RunLimit, o.Grace)
	case o.UntilIdle && o.LaneID != nil:
		return api.Invalidf("a worker for one lane cannot run until idle, since claims are counted by consumer: drop one of the two options")
	}
	return o.View.Validate()
}

func (o *WorkOptions) claimRequest(limit int) api.ClaimRequest {
	request := api.ClaimRequest{
		EffectKind: o.EffectKind, SubCursor: o.SubCursor, LaneID: o.LaneID,
		Limit: min(limit, api.MaxBatch), LeaseMs: milliseconds(o.Lease), WaitMs: longPollMs, LeaseOwner: o.LeaseOwner,
	}
	if !o.SkipInline {
		request.Inline = o.View
	}
	return request
}

func (o *WorkOptions) serves(consumer *api.ConsumerStatus) bool {
	return (o.EffectKind == "" || o.EffectKind == consumer.EffectKind) && (o.SubCursor == "" || o.SubCursor == consumer.SubCursor)
}

// milliseconds keeps a positive duration positive, and within what the gateway takes.
func milliseconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return min(max(d.Milliseconds(), 1), api.MaxDurationMs)
}
