package sdk

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// ClaimNextOptions says which event to claim.
type ClaimNextOptions[T any] struct {
	OwnerID         string // default: the process id
	OrderBy         string // "received", the default, or "id"
	BlockedLaneKeys []string
	CandidateIDs    []string      // unless nil: only these, and not from a lane in which one of them is claimed
	ScanLimit       int           // how many blocked events to look past; default 100
	Stale           time.Duration // if positive, claims this old are recovered first

	// Lane, if set, gives an event's lane, which is saved with the claim. It may return the event's own LaneKey.
	Lane func(*api.QueueEvent[T]) string
}

// ClaimNext claims the first pending event outside the blocked lanes, or
// returns nil. Unlike Drain, it lets a lane have several claims at once.
func (q *Queue[T]) ClaimNext(ctx context.Context, options ClaimNextOptions[T]) (*api.QueueEvent[T], error) {
	if options.Stale > 0 {
		if _, err := q.RecoverStaleClaims(ctx, options.Stale, nil); err != nil {
			return nil, err
		}
	}
	if options.Lane != nil {
		return q.claimByDerivedLane(ctx, options)
	}
	return valueOf[*api.QueueEvent[T]](q.send(ctx, "claimNext", once, api.QueueCall{Options: api.QueueArguments{
		OwnerID: claimOwner(options.OwnerID), OrderBy: options.OrderBy, ScanLimit: int64(options.ScanLimit),
		BlockedLaneKeys: options.BlockedLaneKeys, CandidateIDs: options.CandidateIDs,
	}}))
}

// claimByDerivedLane makes the choice here, since the gateway cannot run the plugin's function.
func (q *Queue[T]) claimByDerivedLane(ctx context.Context, options ClaimNextOptions[T]) (*api.QueueEvent[T], error) {
	blocked := slices.Clone(options.BlockedLaneKeys)
	if options.CandidateIDs != nil {
		for event, err := range q.Claims(ctx) {
			if err != nil {
				return nil, err
			} else if !event.Corrupt && slices.Contains(options.CandidateIDs, event.ID) {
				blocked = append(blocked, options.Lane(&event))
			}
		}
	}
	scanned := 0
	for event, err := range q.Pending(ctx, PendingOptions{OrderBy: options.OrderBy}) {
		if err != nil || scanned == cmp.Or(options.ScanLimit, 100) {
			return nil, err
		} else if options.CandidateIDs != nil && !slices.Contains(options.CandidateIDs, event.ID) {
			continue
		}
		if lane := options.Lane(&event); lane != "" && slices.Contains(blocked, lane) {
			scanned++
		} else if got, err := q.claim(ctx, event.ID, api.QueueArguments{OwnerID: claimOwner(options.OwnerID), LaneKey: lane}); got != nil || err != nil {
			return got, err
		}
	}
	return nil, nil
}

// RecoverStaleClaims releases the claims that have gone that long without a
// refresh, at the cost of an attempt, and returns how many. A Corrupt one
// becomes a dead letter. If should is not nil, only the claims it approves go.
func (q *Queue[T]) RecoverStaleClaims(ctx context.Context, stale time.Duration, should func(*api.QueueEvent[T]) bool) (recovered int, _ error) {
	release := func(only []api.EventRef) error {
		count, err := inSteps(func() (api.StateAnswer, error) {
			return q.send(ctx, "recoverStaleClaims", solo, api.QueueCall{Options: api.QueueArguments{StaleMs: new(stale.Milliseconds()), Claims: only}})
		})
		recovered += count
		return err
	}
	if should == nil {
		err := release(nil)
		return recovered, err
	}
	var approved []api.EventRef
	for event, err := range q.Claims(ctx) {
		if err != nil {
			return 0, err
		} else if should(&event) {
			approved = append(approved, event.Ref())
		}
	}
	for some := range slices.Chunk(approved, api.MaxBatch) {
		if err := release(some); err != nil {
			return recovered, err
		}
	}
	return recovered, nil
}
