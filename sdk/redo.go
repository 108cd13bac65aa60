package sdk

import (
	"context"
	"iter"

	"github.com/postlude-dev/postlude/api"
)

// DeadLetters yields every dead claim that matches. The query's Limit is the size of a page.
func (c *Client) DeadLetters(ctx context.Context, query api.DeadQuery) iter.Seq2[api.ClaimInfo, error] {
	return pages(query.After, func(after string) ([]api.ClaimInfo, string, error) {
		page := query
		page.After = after
		list, err := call[api.DeadList](ctx, c, get("/v1/dlq", page))
		return list.Claims, list.Next, err
	})
}

// DeadLetterGroups groups the dead claims that match by their error, largest first.
func (c *Client) DeadLetterGroups(ctx context.Context, filter api.DeadFilter) ([]api.DeadGroup, error) {
	list, err := call[api.DeadGroups](ctx, c, get("/v1/dlq/groups", filter).slow())
	return list.Groups, err
}

// Redrive gives the dead claims that match a fresh set of attempts.
func (c *Client) Redrive(ctx context.Context, filter api.DeadFilter) (api.Redriven, error) {
	return call[api.Redriven](ctx, c, post("/v1/dlq/redrive", filter).slow())
}

// Discard releases the dead claims that match.
func (c *Client) Discard(ctx context.Context, filter api.DeadFilter) (api.Discarded, error) {
	return call[api.Discarded](ctx, c, post("/v1/dlq/discard", filter).slow())
}

// Backfill gives a consumer sessions from the past, and returns once all its claims exist.
func (c *Client) Backfill(ctx context.Context, request api.BackfillRequest) (api.Backfill, error) {
	r := post("/v1/backfills", request).slow()
	r.repeatable = request.DryRun
	return call[api.Backfill](ctx, c, r)
}

// Backfills lists the backfills, newest first.
func (c *Client) Backfills(ctx context.Context) ([]api.Backfill, error) {
	list, err := call[api.BackfillList](ctx, c, get("/v1/backfills", nil))
	return list.Backfills, err
}

// CancelBackfill releases the claims of a backfill that are still waiting.
func (c *Client) CancelBackfill(ctx context.Context, id string) (api.Backfill, error) {
	return call[api.Backfill](ctx, c, remove("/v1/backfills/"+segment(id), nil).safe().slow())
}
