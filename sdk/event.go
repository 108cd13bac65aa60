package sdk

import (
	"context"
	"iter"

	"github.com/postlude-dev/postlude/api"
)

// Publish hands a host's events, in order, to the plugins that are subscribed
// and may hear them. Nothing is stored. An event that is refused fails alone.
func (c *Client) Publish(ctx context.Context, events ...api.HostEvent) ([]api.Result[api.Published], error) {
	answer, err := call[api.BatchResults[api.Published]](ctx, c, post("/v1/batch/events", api.Batch[api.HostEvent]{Calls: events}))
	return answer.Results, err
}

// Events yields api.EventSubscribed, and then the live events that the plugin
// may hear. Where some may have been lost, to an outage or because the caller
// was slow, it yields api.EventMissed. It reconnects and ends as Notices does.
func (c *Client) Events(ctx context.Context, query api.EventQuery) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		begun := false
		for event, err := range subscribe[api.Event](ctx, c, get("/v1/events", query)) {
			if begun && event.Type == api.EventSubscribed {
				event.Type = api.EventMissed
			}
			if begun = true; !yield(event, err) {
				return
			}
		}
	}
}
