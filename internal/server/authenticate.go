package server

import (
	"context"
	"crypto/subtle"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/auth"
	"github.com/postlude-dev/postlude/store"
)

// Who may call a route.
var (
	admins           = []api.TokenRole{api.TokenAdmin}
	hosts            = []api.TokenRole{api.TokenHost, api.TokenAdmin}
	plugins          = []api.TokenRole{api.TokenPlugin}
	pluginsAndAdmins = []api.TokenRole{api.TokenPlugin, api.TokenAdmin}
	anyone           = []api.TokenRole{api.TokenAdmin, api.TokenHost, api.TokenPlugin, api.TokenMetrics}
)

var (
	errNoToken  = api.Errorf(api.CodeUnauthenticated, "this route needs a token: send Authorization: Bearer TOKEN")
	errBadToken = api.Errorf(api.CodeUnauthenticated, "the token is unknown or has been revoked")
)

// callers ties requests to their tokens, so that revoking one ends its long polls and streams too.
type callers struct {
	mu   sync.Mutex
	byID map[string]*caller
}

// caller is a token's id. Once the token has been found, it stays until that is revoked.
type caller struct {
	valid  context.Context
	revoke context.CancelFunc
	users  int
	found  atomic.Pointer[foundToken]
}

type foundToken struct {
	api.Token
	hash auth.Hash
}

func (cs *callers) join(id string) *caller {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byID[id]
	if c == nil {
		c = new(caller)
		c.valid, c.revoke = context.WithCancel(context.Background())
		if cs.byID == nil {
			cs.byID = map[string]*caller{}
		}
		cs.byID[id] = c
	}
	c.users++
	return c
}

func (cs *callers) leave(id string, c *caller) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.users--; c.users == 0 && c.found.Load() == nil && cs.byID[id] == c {
		delete(cs.byID, id)
	}
}

// revokeOnCommit must be told of each token that a transaction revokes or changes. It ends their requests.
func (cs *callers) revokeOnCommit(tx *store.Tx, ids ...string) {
	tx.OnCommit(func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		for _, id := range ids {
			if c := cs.byID[id]; c != nil {
				c.revoke()
				delete(cs.byID, id)
			}
		}
	})
}

// authenticate fills in the call's token. release must follow the request.
func (s *Server) authenticate(c *call, roles []api.TokenRole) (release func(), err error) {
	scheme, secret, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, errNoToken
	}
	hash, err := s.identify(c, strings.TrimSpace(secret))
	if err != nil {
		return nil, err
	}
	id := hash.ID()

	// Joining comes before the lookup, so that no revocation falls between them.
	caller := s.callers.join(id)
	if c.token, err = s.findToken(c.ctx, caller, hash); err == nil && !slices.Contains(roles, c.token.Role) {
		err = api.Errorf(api.CodeForbidden, "this route is for the role %s, and the token's role is %s", roles[0], c.token.Role)
	}
	if err != nil {
		s.callers.leave(id, caller)
		return nil, err
	}

	ctx, cancel := context.WithCancelCause(c.ctx)
	unwatch := context.AfterFunc(caller.valid, func() { cancel(errBadToken) })
	c.ctx = ctx
	return func() {
		unwatch()
		cancel(nil)
		s.callers.leave(id, caller)
	}, nil
}

func (s *Server) findToken(ctx context.Context, c *caller, hash auth.Hash) (token api.Token, err error) {
	if found := c.found.Load(); found != nil && subtle.ConstantTimeCompare(found.hash[:], hash[:]) == 1 {
		return found.Token, nil
	}
	find := func(tx *store.Tx) error {
		var valid bool
		if token, valid = auth.Find(tx, hash); !valid {
			return errBadToken
		}
		return nil
	}
	// A request that passes goes on to prove that this is still the writer. A refusal must do so here.
	if err = s.dispatch.Store.Peek(find); err != nil {
		err = s.dispatch.Store.View(ctx, find)
	}
	if err == nil {
		c.found.Store(&foundToken{token, hash})
	}
	return token, err
}
