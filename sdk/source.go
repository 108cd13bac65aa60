package sdk

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

const sourcesPath = "/v1/sources"

// ReportSources tells the gateway how a watcher's sources fare, and returns what it now holds of them.
func (c *Client) ReportSources(ctx context.Context, watcher api.Watcher) (api.Watcher, error) {
	return call[api.Watcher](ctx, c, post(sourcesPath, watcher).safe())
}

// Watchers lists the watchers that have reported in the last 30 days, with their sources.
func (c *Client) Watchers(ctx context.Context) ([]api.Watcher, error) {
	list, err := call[api.WatcherList](ctx, c, get(sourcesPath, nil))
	return list.Watchers, err
}
