package sdk

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/postlude-dev/postlude/api"
)

const longPollMs = 30_000

// Notices yields a notice whenever the plugin has work to claim, and one at
// once if it has some already. It reconnects through any outage, and ends with
// ctx, or with an error that waiting cannot cure.
func (c *Client) Notices(ctx context.Context, query api.NoticeQuery) iter.Seq2[api.Notice, error] {
	return subscribe[api.Notice](ctx, c, get("/v1/notices", query))
}

// subscribe yields the lines of an endless answer, and asks again whenever it ends.
func subscribe[Line any](ctx context.Context, c *Client, r request) iter.Seq2[Line, error] {
	connect := func() (io.ReadCloser, error) { return c.open(ctx, r) }
	return func(yield func(Line, error) bool) {
		var pause backoff
		for live := true; live; live = pause.wait(ctx) {
			for line, err := range lines[Line](ctx, connect) {
				if ctx.Err() != nil || transient(err) {
					break
				}
				if !yield(line, err) || err != nil {
					return
				}
				pause = backoff{}
			}
		}
	}
}

// Diagnostics returns one page of diagnostics: all for an admin, its own for a plugin.
func (c *Client) Diagnostics(ctx context.Context, query api.DiagnosticQuery) (api.Diagnostics, error) {
	return call[api.Diagnostics](ctx, c, get("/v1/diagnostics", query).waiting(query.WaitMs))
}

// FollowDiagnostics yields the page that the query selects, and then each
// later one as its events occur. A page has events, or Missed set, or both. It
// reconnects and ends as Notices does.
func (c *Client) FollowDiagnostics(ctx context.Context, query api.DiagnosticQuery) iter.Seq2[api.Diagnostics, error] {
	query.WaitMs = cmp.Or(query.WaitMs, longPollMs)
	return func(yield func(api.Diagnostics, error) bool) {
		for next, pause := query, (backoff{}); ; {
			page, err := c.Diagnostics(ctx, next)
			switch {
			case ctx.Err() != nil:
				return
			case transient(err):
				pause.wait(ctx)
				continue
			case err != nil:
				yield(page, err)
				return
			case (len(page.Events) > 0 || page.Missed) && !yield(page, nil):
				return
			}
			next.After, pause = page.Next, backoff{}
		}
	}
}
