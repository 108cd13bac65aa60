package sdk

import (
	"context"
	"sync"

	"github.com/postlude-dev/postlude/api"
)

const heartbeatsPath = "/v1/heartbeats"

// RequestHeartbeat asks the host to give an agent a turn soon. Requests for one target merge.
func (c *Client) RequestHeartbeat(ctx context.Context, request api.WakeRequest) error {
	_, err := call[struct{}](ctx, c, post(heartbeatsPath, request).safe())
	return err
}

// RunHeartbeatOnce has the host run a heartbeat now, and returns its result.
// That is skipped if no host is subscribed, or the target is busy.
func (c *Client) RunHeartbeatOnce(ctx context.Context, wake api.Wake) (api.HeartbeatResult, error) {
	return call[api.HeartbeatResult](ctx, c, post(heartbeatsPath+"/run", wake).slow())
}

// ServeHeartbeats makes the caller the host that runs heartbeats, several at a
// time. After an error from run, a requested heartbeat is tried again. It
// reconnects and ends as Notices does, once every run has returned.
func (c *Client) ServeHeartbeats(ctx context.Context, query api.HeartbeatQuery, run func(context.Context, api.Heartbeat) (api.HeartbeatResult, error)) error {
	ctx, stop := context.WithCancel(ctx)
	var runs sync.WaitGroup
	defer runs.Wait()
	defer stop()
	for beat, err := range subscribe[api.Heartbeat](ctx, c, get(heartbeatsPath, query)) {
		if err != nil {
			return err
		}
		runs.Go(func() {
			result, err := run(ctx, beat)
			if err != nil {
				result = api.HeartbeatResult{Status: api.HeartbeatFailed, Reason: err.Error(), Retryable: true}
			} else if result.Status == "" {
				result.Status = api.HeartbeatRan
			}
			// The gateway gives up on a run whose report is lost.
			_, _ = call[struct{}](ctx, c, post(heartbeatsPath+"/"+segment(beat.ID)+"/result", result).safe())
		})
	}
	return nil
}
