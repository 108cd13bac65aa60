package sdk

import (
	"context"
	"net/http"

	"github.com/postlude-dev/postlude/api"
)

func pluginPath(id string) string   { return "/v1/plugins/" + segment(id) }
func consumerPath(id string) string { return "/v1/consumers/" + segment(id) }

// InstallPlugin installs or upgrades a plugin from its manifest, which is JSON5.
func (c *Client) InstallPlugin(ctx context.Context, id string, manifest []byte, options api.InstallOptions) (api.Installed, error) {
	r := request{method: http.MethodPut, path: pluginPath(id), query: options, body: manifest}
	return call[api.Installed](ctx, c, r.safe().slow())
}

// Plugins lists the installed plugins, without their manifests.
func (c *Client) Plugins(ctx context.Context) ([]api.Plugin, error) {
	list, err := call[api.PluginList](ctx, c, get("/v1/plugins", nil))
	return list.Plugins, err
}

// Plugin returns an installed plugin.
func (c *Client) Plugin(ctx context.Context, id string) (api.Plugin, error) {
	return call[api.Plugin](ctx, c, get(pluginPath(id), nil))
}

// UpdatePlugin enables or disables a plugin, or its access to state.
func (c *Client) UpdatePlugin(ctx context.Context, id string, change api.PluginPatch) (api.Plugin, error) {
	return call[api.Plugin](ctx, c, patch(pluginPath(id), change))
}

// RemovePlugin removes a plugin. Without Force it fails with NEEDS_FORCE if claims or state would go.
func (c *Client) RemovePlugin(ctx context.Context, id string, options api.RemoveOptions) (api.Removed, error) {
	return call[api.Removed](ctx, c, remove(pluginPath(id), options).slow())
}

// Consumer returns a consumer's counts and settings.
func (c *Client) Consumer(ctx context.Context, id string) (api.ConsumerStatus, error) {
	return call[api.ConsumerStatus](ctx, c, get(consumerPath(id), nil))
}

// UpdateConsumer pauses or resumes a consumer, or changes its limits.
func (c *Client) UpdateConsumer(ctx context.Context, id string, change api.ConsumerPatch) (api.ConsumerStatus, error) {
	return call[api.ConsumerStatus](ctx, c, patch(consumerPath(id), change))
}
