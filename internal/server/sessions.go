package server

import (
	"bufio"
	"cmp"
	"reflect"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

func (s *Server) sessionRoutes() {
	s.handle(endpoint{
		pattern: "POST /v1/sessions", roles: hosts, summary: "End a session",
		body: reflect.TypeFor[api.Session](), answer: reflect.TypeFor[api.SessionEnded](),
	}, s.endSession)
	batchRoute[api.Session](s, "POST /v1/batch/sessions", hosts, "End many sessions", s.prepareSession)
	route(s, "GET /v1/sessions", admins, "List sessions", viewing(s, func(l *ledger.Ledger, _ *call, query *api.SessionQuery) (api.SessionList, error) {
		return l.Sessions(*query)
	}))
	route(s, "GET /v1/sessions/{id}", hosts, "Say what became of a session", viewing(s, describeSession))
	s.transcriptRoute("GET /v1/sessions/{id}/transcript", admins, "Read a session's entries", func(l *ledger.Ledger, c *call, fromSeq int) ([]ledger.Span, error) {
		return l.SessionTranscript(c.id(), fromSeq)
	})
	route(s, "DELETE /v1/sessions/{id}", admins, "Purge a session", s.purgeSession)
	route(s, "POST /v1/pins", hosts, "Ask which sessions are pinned", viewing(s, func(l *ledger.Ledger, _ *call, query *api.PinQuery) (api.Pins, error) {
		return l.Pins(*query)
	}))
}

func describeSession(l *ledger.Ledger, c *call, _ *none) (api.SessionInfo, error) {
	info, err := l.DescribeSession(c.id())
	if c.token.Role != api.TokenAdmin {
		// A host may not read transcripts, and a plugin's error may quote one.
		for i := range info.Claims {
			info.Claims[i].LastError, info.Claims[i].Attempts = "", nil
		}
	}
	return info, err
}

func (s *Server) purgeSession(c *call, _ *none) (api.Purged, error) {
	purged, err := ask(c, s.dispatch.Update, func(l *ledger.Ledger) (api.Purged, error) { return l.Purge(c.id()) })
	if err != nil {
		return purged, err
	}
	if err := s.dispatch.Store.Scrub(c.ctx); err != nil {
		return purged, api.Errorf(api.CodeOutcomeUnknown, "the session is purged, but its text has not yet left the disk; repeat the request to wait for that: %v", err)
	}
	return purged, nil
}

func (s *Server) transcriptRoute(pattern string, roles []api.TokenRole, summary string,
	locate func(l *ledger.Ledger, c *call, fromSeq int) ([]ledger.Span, error),
) {
	s.handle(endpoint{
		pattern: pattern, roles: roles, summary: summary,
		query: reflect.TypeFor[api.TranscriptQuery](), answer: reflect.TypeFor[api.Entry](), answerType: api.JSONLines,
	}, func(c *call) error {
		var query api.TranscriptQuery
		if err := c.readQuery(&query); err != nil {
			return err
		}
		if err := cmp.Or(query.View.Validate(), api.CheckAmount("fromSeq", int64(query.FromSeq))); err != nil {
			return err
		}
		find := func(l *ledger.Ledger) ([]ledger.Span, error) { return locate(l, c, query.FromSeq) }
		spans, err := ask(c, s.dispatch.View, find)
		if err != nil {
			return err
		}
		var size int64
		for _, span := range spans {
			size += span.Content.Size
		}
		out := bufio.NewWriterSize(c.stream(api.JSONLines), int(min(size, 64<<10)))
		if err := s.dispatch.WriteTranscript(c.ctx, out, spans, query.View); err != nil {
			// A prune or a purge meanwhile would look like damage.
			_, gone := ask(c, s.dispatch.View, find)
			return cmp.Or(gone, err)
		}
		return out.Flush()
	})
}
