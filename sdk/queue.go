package sdk

import (
	"cmp"
	"context"
	"iter"
	"os"
	"strconv"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// Queue is a plugin's durable queue of inbound events with payloads of type T.
// It is safe for concurrent use. Most plugins call only Enqueue, Drain and Prune.
//
// The methods that take an api.EventRef act on a claimed event given its
// token, or on a pending one given none, and report whether they did.
type Queue[T any] struct {
	client  *Client
	options api.QueueOptions
	claimID string
}

// OpenQueue returns a queue's handle, without calling the gateway.
func OpenQueue[T any](c *Client, options api.QueueOptions) *Queue[T] {
	return &Queue[T]{client: c, options: options}
}

// WithClaim returns a view whose calls fail with STALE_CLAIM unless that lease on a session's work is still held.
func (q *Queue[T]) WithClaim(claimID string) *Queue[T] {
	return &Queue[T]{client: q.client, options: q.options, claimID: claimID}
}

func (q *Queue[T]) send(ctx context.Context, method string, style callStyle, c api.QueueCall) (api.StateAnswer, error) {
	c.Store, c.ClaimID = q.options, q.claimID
	return stateMethod{api.KindQueue, method, style}.send(ctx, q.client, &c)
}

func (q *Queue[T]) act(ctx context.Context, method string, style callStyle, ref api.EventRef, options api.QueueArguments) (bool, error) {
	return valueOf[bool](q.send(ctx, method, style, api.QueueCall{EventRef: ref, Options: options}))
}

// EnqueueOptions describes a new event.
type EnqueueOptions struct {
	LaneKey    string // events of one lane are drained one at a time
	Metadata   any
	ReceivedAt time.Time // its place in the order; default now
}

// Enqueue adds an event, unless its id is known. That makes it safe to repeat after OUTCOME_UNKNOWN.
func (q *Queue[T]) Enqueue(ctx context.Context, id string, payload T, options EnqueueOptions) (result api.Enqueued[api.QueueEvent[T]], err error) {
	c := api.QueueCall{EventRef: api.EventRef{ID: id}, Options: api.QueueArguments{LaneKey: options.LaneKey}}
	if !options.ReceivedAt.IsZero() {
		c.Options.ReceivedAt = new(options.ReceivedAt.UnixMilli())
	}
	if c.Payload, err = encode(payload); err == nil && options.Metadata != nil {
		c.Options.Metadata, err = encode(options.Metadata)
	}
	if err != nil {
		return result, err
	}
	return valueOf[api.Enqueued[api.QueueEvent[T]]](q.send(ctx, "enqueue", once, c))
}

// PendingOptions selects pending events.
type PendingOptions struct {
	LaneKey string // default: every lane
	OrderBy string // "received", the default, or "id"
}

// Pending yields the events that wait.
func (q *Queue[T]) Pending(ctx context.Context, options PendingOptions) iter.Seq2[api.QueueEvent[T], error] {
	return q.list(ctx, "listPending", api.QueueArguments{LaneKey: options.LaneKey, OrderBy: options.OrderBy})
}

// Claims yields the claimed events, least recently refreshed first.
func (q *Queue[T]) Claims(ctx context.Context) iter.Seq2[api.QueueEvent[T], error] {
	return q.list(ctx, "listClaims", api.QueueArguments{})
}

// Failed yields the dead letters, oldest first.
func (q *Queue[T]) Failed(ctx context.Context) iter.Seq2[api.QueueEvent[T], error] {
	return q.list(ctx, "listFailed", api.QueueArguments{})
}

func (q *Queue[T]) list(ctx context.Context, method string, options api.QueueArguments) iter.Seq2[api.QueueEvent[T], error] {
	return statePages[api.QueueEvent[T]](func(page *api.Page) (api.StateAnswer, error) {
		return q.send(ctx, method, repeats|solo, api.QueueCall{Options: options, Page: page})
	})
}

func claimOwner(ownerID string) string { return cmp.Or(ownerID, strconv.Itoa(os.Getpid())) }

// Claim claims an event, or returns nil if it is not pending. ownerID defaults to the process id.
func (q *Queue[T]) Claim(ctx context.Context, id, ownerID string) (*api.QueueEvent[T], error) {
	return q.claim(ctx, id, api.QueueArguments{OwnerID: claimOwner(ownerID)})
}

func (q *Queue[T]) claim(ctx context.Context, id string, options api.QueueArguments) (*api.QueueEvent[T], error) {
	return valueOf[*api.QueueEvent[T]](q.send(ctx, "claim", once, api.QueueCall{EventRef: api.EventRef{ID: id}, Options: options}))
}

// RefreshClaim marks a claim as still in use.
func (q *Queue[T]) RefreshClaim(ctx context.Context, ref api.EventRef) (bool, error) {
	return q.act(ctx, "refreshClaim", repeats, ref, api.QueueArguments{})
}

// Complete leaves a tombstone with the metadata, which may be nil. An id that is unknown gets one too.
func (q *Queue[T]) Complete(ctx context.Context, ref api.EventRef, metadata any) (_ bool, err error) {
	var options api.QueueArguments
	if metadata != nil {
		if options.Metadata, err = encode(metadata); err != nil {
			return false, err
		}
	}
	return q.act(ctx, "complete", once, ref, options)
}

// ReleaseOptions says how a claim ended.
type ReleaseOptions struct {
	LastError string
	Uncounted bool // use no attempt
}

// Release puts an event back in its place among the pending.
func (q *Queue[T]) Release(ctx context.Context, ref api.EventRef, options ReleaseOptions) (bool, error) {
	return q.act(ctx, "release", once, ref, api.QueueArguments{LastError: options.LastError, RecordAttempt: new(!options.Uncounted)})
}

// Fail makes an event a dead letter.
func (q *Queue[T]) Fail(ctx context.Context, ref api.EventRef, reason, message string) (bool, error) {
	return q.act(ctx, "fail", once, ref, api.QueueArguments{Reason: reason, Message: message})
}

// Delete removes an event without a tombstone, so its id is free again.
func (q *Queue[T]) Delete(ctx context.Context, ref api.EventRef) (bool, error) {
	return q.act(ctx, "delete", once, ref, api.QueueArguments{})
}

// Resubmit makes a dead letter pending again, with no attempts used.
func (q *Queue[T]) Resubmit(ctx context.Context, id string) (api.Resubmitted[api.QueueEvent[T]], error) {
	return valueOf[api.Resubmitted[api.QueueEvent[T]]](q.send(ctx, "resubmit", once, api.QueueCall{EventRef: api.EventRef{ID: id}}))
}

// Prune deletes events by age or number, and returns how many. Nothing else does, so tombstones pile up without it.
func (q *Queue[T]) Prune(ctx context.Context, options api.PruneOptions) (int, error) {
	return inSteps(func() (api.StateAnswer, error) {
		return q.send(ctx, "prune", solo, api.QueueCall{Options: api.QueueArguments{PruneOptions: options}})
	})
}
