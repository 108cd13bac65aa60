package sdk

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

const systemEventsPath = "/v1/system-events"

// EnqueueSystemEvent leaves a note for a session's next turn, and wakes nobody.
// It reports false for an empty text or a duplicate.
func (c *Client) EnqueueSystemEvent(ctx context.Context, event api.SystemEventRequest) (queued bool, _ error) {
	answer, err := call[api.SystemEventQueued](ctx, c, post(systemEventsPath, event))
	return answer.Queued, err
}

// PeekSystemEvents returns a session's notes: all for a host, its own for a plugin.
func (c *Client) PeekSystemEvents(ctx context.Context, target api.Target) ([]api.SystemEvent, error) {
	answer, err := call[api.SystemEvents](ctx, c, get(systemEventsPath, target))
	return answer.Events, err
}

// DrainSystemEvents is PeekSystemEvents that removes them. If its answer is lost, so are they.
func (c *Client) DrainSystemEvents(ctx context.Context, target api.Target) ([]api.SystemEvent, error) {
	answer, err := call[api.SystemEvents](ctx, c, post(systemEventsPath+"/drain", api.SystemEventDrain{Target: target}))
	return answer.Events, err
}

// ConsumeSystemEvents removes notes that a peek returned. A host that calls it
// once it has used them loses none to a crash.
func (c *Client) ConsumeSystemEvents(ctx context.Context, target api.Target, events []api.SystemEvent) error {
	drain := api.SystemEventDrain{Target: target, IDs: make([]string, len(events))}
	for i, event := range events {
		drain.IDs[i] = event.ID
	}
	_, err := call[api.SystemEvents](ctx, c, post(systemEventsPath+"/drain", drain).safe())
	return err
}
