package server

import (
	"reflect"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/auth"
	"github.com/postlude-dev/postlude/ledger"
)

// anyObject is a body that the API does not spell out.
var anyObject = reflect.TypeFor[map[string]any]()

func (s *Server) pluginRoutes() {
	s.handle(endpoint{
		pattern: "PUT /v1/plugins/{id}", roles: admins, summary: "Install or upgrade a plugin from its manifest",
		query: reflect.TypeFor[api.InstallOptions](), body: anyObject, answer: reflect.TypeFor[api.Installed](),
	}, s.installPlugin)
	route(s, "GET /v1/plugins", admins, "List plugins", viewing(s, func(l *ledger.Ledger, _ *call, _ *none) (api.PluginList, error) {
		return l.Plugins(), nil
	}))
	route(s, "GET /v1/plugins/{id}", admins, "Describe a plugin", viewing(s, func(l *ledger.Ledger, c *call, _ *none) (api.Plugin, error) {
		return l.DescribePlugin(c.id())
	}))
	route(s, "PATCH /v1/plugins/{id}", admins, "Enable or disable a plugin or its state",
		updating(s, func(l *ledger.Ledger, c *call, patch *api.PluginPatch) (api.Plugin, error) {
			return l.UpdatePlugin(c.id(), *patch)
		}))
	route(s, "DELETE /v1/plugins/{id}", admins, "Remove a plugin and revoke its tokens",
		updating(s, func(l *ledger.Ledger, c *call, opts *api.RemoveOptions) (api.Removed, error) {
			s.callers.revokeOnCommit(l.Tx(), auth.RevokePlugin(l.Tx(), c.id())...)
			return l.Remove(c.id(), *opts)
		}))
}

func (s *Server) installPlugin(c *call) error {
	var opts api.InstallOptions
	if err := c.readQuery(&opts); err != nil {
		return err
	}
	body, err := c.readBody()
	if err != nil {
		return err
	}
	manifest, err := config.ParseManifest(body)
	if err != nil {
		return err
	}
	if manifest.ID != c.id() {
		return api.Invalidf("the manifest's id is %q, but the path names %.200q: make them the same", manifest.ID, c.id())
	}
	return c.answer(ask(c, s.dispatch.Update, func(l *ledger.Ledger) (api.Installed, error) { return l.Install(manifest, opts) }))
}
