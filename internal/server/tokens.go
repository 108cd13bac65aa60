package server

import (
	"context"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/auth"
	"github.com/postlude-dev/postlude/ledger"
)

func (s *Server) tokenRoutes() {
	route(s, "POST /v1/tokens", admins, "Create a token", updating(s, createToken))
	route(s, "GET /v1/tokens", admins, "List tokens", viewing(s, func(l *ledger.Ledger, _ *call, _ *none) (api.TokenList, error) {
		return api.TokenList{Tokens: auth.List(l.Tx())}, nil
	}))
	route(s, "DELETE /v1/tokens/{id}", admins, "Revoke a token", updating(s, func(l *ledger.Ledger, c *call, _ *none) (api.Token, error) {
		s.callers.revokeOnCommit(l.Tx(), c.id())
		return auth.Revoke(l.Tx(), c.id())
	}))
	route(s, "GET /v1/self", anyone, "Describe the caller", updating(s, describeSelf))
}

func createToken(l *ledger.Ledger, _ *call, request *api.TokenRequest) (api.Token, error) {
	token, err := auth.Create(l.Tx(), *request, l.Now())
	if err == nil && request.Plugin != "" {
		_, err = l.Catalog().Plugin(request.Plugin)
	}
	return token, err
}

func describeSelf(l *ledger.Ledger, c *call, _ *none) (api.Self, error) {
	self := api.Self{Role: c.token.Role, Plugin: c.token.Plugin}
	if self.Role != api.TokenPlugin {
		return self, nil
	}
	plugin, err := l.Catalog().Plugin(self.Plugin)
	if err == nil {
		self.Consumers = l.Statuses(plugin.Consumers)
	}
	return self, err
}

// Enrol makes a token the admin token of a gateway, in place of its last one.
func (s *Server) Enrol(ctx context.Context, node string, hash auth.Hash) error {
	return s.dispatch.Update(ctx, func(l *ledger.Ledger) error {
		replaced, err := auth.Enrol(l.Tx(), node, hash, l.Now())
		s.callers.revokeOnCommit(l.Tx(), replaced...)
		return err
	})
}
