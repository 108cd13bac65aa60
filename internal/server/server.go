// Package server is the gateway's HTTP API: its routes, who may call them,
// and the OpenAPI document that is made from the same declarations.
package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/dispatch"
	"github.com/postlude-dev/postlude/internal/relay"
)

// Server serves the API for one term of the writer.
type Server struct {
	// Nodes, if set, lists the deployment's gateways for the status.
	Nodes func(context.Context) []api.Node

	dispatch  *dispatch.Dispatcher
	log       hclog.Logger
	mux       *http.ServeMux
	endpoints []endpoint
	callers   callers
	events    relay.Hub

	hostRoom, pluginRoom *room
}

// New builds the API on a dispatcher.
func New(d *dispatch.Dispatcher, log hclog.Logger) *Server {
	s := &Server{dispatch: d, log: log, mux: http.NewServeMux(), hostRoom: newRoom(), pluginRoom: newRoom()}
	s.sessionRoutes()
	s.claimRoutes()
	s.pluginRoutes()
	s.tokenRoutes()
	s.operatorRoutes()
	s.deadLetterRoutes()
	s.backfillRoutes()
	s.backupRoutes()
	s.stateRoutes()
	s.sectionRoutes()
	s.relayRoutes()
	s.consoleRoutes()
	s.healthRoutes()

	document := sync.OnceValues(s.openAPI)
	s.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		body, err := document()
		if err != nil {
			s.refuse(&call{writer: w, ctx: context.Background()}, err)
			return
		}
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(body) // the caller has hung up
	})
	s.mux.HandleFunc("/", s.unknownRoute)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if routable, ok := routable(r); ok {
		s.mux.ServeHTTP(w, routable)
	} else {
		WriteProblem(w, errNoRoute)
	}
}

func (s *Server) unknownRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		WriteProblem(w, errNoRoute)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	WriteProblem(w, api.Errorf(api.CodeWrongMethod, "this route takes %s", strings.Join(allowed, " or ")))
}

// problem is the one place where errors become what a caller sees.
func (s *Server) problem(c *call, err error) *api.Error {
	if c.ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(c.ctx)
	}
	if problem, ok := errors.AsType[*api.Error](err); ok {
		return problem
	}
	if c.ctx.Err() != nil || errors.Is(err, context.Canceled) {
		return api.Errorf(api.CodeUnavailable, "the request was interrupted; try again")
	}
	s.log.Error("request failed", "route", c.pattern, "error", err)
	return api.Errorf(api.CodeInternal, "the gateway failed; its log has the cause")
}

func (s *Server) refuse(c *call, err error) {
	problem := s.problem(c, err)
	s.log.Debug("request refused", "route", c.pattern, "code", problem.Code)
	if c.streaming {
		// Ending the body normally would pass a part off as the whole.
		panic(http.ErrAbortHandler)
	}
	if c.token.Role != "" {
		c.discardBody()
	}
	WriteProblem(c.writer, problem)
}

// WriteProblem answers with an error.
func WriteProblem(w http.ResponseWriter, problem *api.Error) {
	if problem.Code == api.CodeUnauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(problem.Status)
	_ = json.MarshalWrite(w, problem, api.Lenient) // the caller has hung up
}
