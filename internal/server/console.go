package server

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/auth"
	"github.com/postlude-dev/postlude/internal/console"
	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

const (
	logInRoute  = "POST /v1/console/logins"
	logOutRoute = "DELETE /v1/console/logins"

	maxCodeBodyBytes = 1 << 10
)

// openToConsole is all that a console's login may call. None of it makes a token or a link, so a login cannot outlast itself.
var openToConsole = []string{
	"GET /v1/status", "GET /v1/findings", "GET /v1/sources", "PATCH /v1/consumers/{id}",
	"GET /v1/dlq", "GET /v1/dlq/groups", "POST /v1/dlq/redrive", "POST /v1/dlq/discard",
	"GET /v1/sessions", "GET /v1/sessions/{id}", "GET /v1/sessions/{id}/transcript",
	"GET /v1/plugins", "GET /v1/plugins/{id}", "GET /v1/plugins/{id}/stores", "GET /v1/plugins/{id}/rows",
	logOutRoute,
}

func (s *Server) consoleRoutes() {
	s.mux.HandleFunc("GET "+console.Path, console.Serve)
	s.mux.HandleFunc("GET "+console.Path+"/{file}", console.Serve)

	route(s, "POST /v1/console/links", admins, "Make a one-time link to the console", updating(s, makeLink))
	s.endpoints = append(s.endpoints, endpoint{
		pattern: logInRoute, summary: "Exchange a link's code for a login",
		body: reflect.TypeFor[api.ConsoleCode](), answer: reflect.TypeFor[api.ConsoleLogin](),
	})
	s.mux.HandleFunc(logInRoute, func(w http.ResponseWriter, r *http.Request) {
		c := &call{ctx: r.Context(), request: r, writer: w, pattern: logInRoute}
		if err := c.answer(s.logIn(c)); err != nil {
			s.refuse(c, err)
		}
	})
	route(s, logOutRoute, admins, "End the caller's login", updating(s, func(l *ledger.Ledger, c *call, _ *none) (none, error) {
		_, secret, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
		auth.EndPass(l.Tx(), strings.TrimSpace(secret))
		return none{}, nil
	}))

	route(s, "GET /v1/plugins/{id}/stores", admins, "List a plugin's stores", viewing(s, browsing(kv.Stores)))
	route(s, "GET /v1/plugins/{id}/rows", admins, "List the rows of a plugin's store", viewing(s, browsing(kv.Browse)))
}

func makeLink(l *ledger.Ledger, c *call, _ *none) (api.ConsoleLink, error) {
	code, expiresAt, err := auth.NewCode(l.Tx(), c.token.ID, l.Now())
	// A fragment is not sent, so no proxy logs it and no preview uses it up.
	return api.ConsoleLink{Path: console.Path + "#code=" + code, ExpiresAt: expiresAt}, err
}

// logIn needs no token: the code is the proof.
func (s *Server) logIn(c *call) (api.ConsoleLogin, error) {
	var request api.ConsoleCode
	if length := c.request.ContentLength; length < 0 || length > maxCodeBodyBytes {
		return api.ConsoleLogin{}, api.Errorf(api.CodeTooLarge, "send a Content-Length of at most %d", maxCodeBodyBytes)
	} else if err := c.readJSON(&request); err != nil {
		return api.ConsoleLogin{}, err
	}
	return ask(c, s.dispatch.Update, func(l *ledger.Ledger) (api.ConsoleLogin, error) { return auth.LogIn(l.Tx(), request.Code, l.Now()) })
}

// identify hashes a token. For a console's login, it gives the admin token behind that.
func (s *Server) identify(c *call, secret string) (admin auth.Hash, err error) {
	if !auth.IsLogin(secret) {
		return auth.HashOf(secret), nil
	}
	err = s.dispatch.Store.View(c.ctx, func(tx *store.Tx) error {
		var valid bool
		if admin, valid = auth.Behind(tx, secret, time.Now().UnixMilli()); !valid {
			return auth.ErrBadLogin
		} else if !slices.Contains(openToConsole, c.pattern) {
			return api.Errorf(api.CodeForbidden, "this route is not open to the console: use a token")
		}
		return nil
	})
	return admin, err
}

// browsing reads the state of the path's plugin, even if the plugin itself is denied it.
func browsing[In, Out any](read func(*store.Tx, kv.Owner, In) (Out, error)) onLedger[In, Out] {
	return func(l *ledger.Ledger, c *call, query *In) (out Out, err error) {
		plugin, err := l.Catalog().Plugin(c.id())
		if err != nil {
			return out, err
		}
		return read(l.Tx(), plugin.Owner(), *query)
	}
}
