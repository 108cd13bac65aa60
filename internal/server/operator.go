package server

import (
	"reflect"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

func (s *Server) operatorRoutes() {
	route(s, "GET /v1/status", admins, "Count every consumer's claims, and list the gateways", s.status)
	route(s, "GET /v1/consumers/{id}", admins, "Describe a consumer", updating(s, func(l *ledger.Ledger, c *call, _ *none) (api.ConsumerStatus, error) {
		return l.ConsumerStatus(c.id())
	}))
	route(s, "PATCH /v1/consumers/{id}", admins, "Pause, resume or limit a consumer",
		updating(s, func(l *ledger.Ledger, c *call, patch *api.ConsumerPatch) (api.ConsumerStatus, error) {
			return l.UpdateConsumer(c.id(), *patch)
		}))
	route(s, "GET /v1/diagnostics", pluginsAndAdmins, "List or follow diagnostics", func(c *call, query *api.DiagnosticQuery) (api.Diagnostics, error) {
		return s.dispatch.Diagnostics(c.ctx, c.token.Plugin, *query)
	})
	route(s, "GET /v1/config", admins, "Read the runtime configuration", viewing(s, func(l *ledger.Ledger, _ *call, _ *none) (api.Config, error) {
		return l.Catalog().Runtime.Describe(), nil
	}))
	s.handle(endpoint{
		pattern: "PATCH /v1/config", roles: admins, summary: "Change the runtime configuration by a JSON merge patch",
		body: anyObject, answer: reflect.TypeFor[api.Config](),
	}, s.patchConfig)
}

func (s *Server) status(c *call, _ *none) (api.Status, error) {
	// A status finds the head of each queue, which only an update does cheaply. It writes nothing.
	status, err := ask(c, s.dispatch.Update, func(l *ledger.Ledger) (api.Status, error) { return l.Status(), nil })
	if err == nil && s.Nodes != nil {
		status.Nodes = s.Nodes(c.ctx)
	}
	return status, err
}

func (s *Server) patchConfig(c *call) error {
	patch, err := c.readBody()
	if err != nil {
		return err
	}
	return c.answer(ask(c, s.dispatch.Update, func(l *ledger.Ledger) (api.Config, error) { return l.PatchConfig(patch) }))
}
