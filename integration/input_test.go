//go:build linux || darwin

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// awkwardIDs would clash, or break, if used as they are in a subject, a path or a key.
var awkwardIDs = []string{
	"a", "A", "a.b", "a b", "a_b", "a-b", "a/b", "a%2Fb", `a\b`, "a//b", "a/../b", "a?b#c", "a:b", "a.*", "a.>", "*", ">",
	"\u00e9", "e\u0301", "会话", "сессия", "جلسة", "🙂", strings.Repeat("x", 500) + "1", strings.Repeat("x", 500) + "2",
}

func TestAwkwardSessionAndLaneIDs(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p := g.install("p")
	ids := append([]string{".", "..", " a", "a\nb"}, awkwardIDs...)
	for _, id := range ids {
		s := session(id, "about "+id)
		s.LaneID = new("lane " + id)
		if ended, err := g.admin.EndSession(t.Context(), s); err != nil || ended != (api.SessionEnded{SessionID: id, Revision: 1}) {
			t.Fatalf("ending %q gave %+v and %v", id, ended, err)
		}
	}
	for _, id := range ids {
		claims, err := p.Claim(t.Context(), api.ClaimRequest{LaneID: new("lane " + id), Limit: 10, WaitMs: patience.Milliseconds()})
		if err != nil || len(claims) != 1 || claims[0].SessionID != id || p.firstText(claims[0]) != "about "+id {
			t.Fatalf("the lane of %q gave %+v and %v", id, claims, err)
		}
		p.finish(claims[0])
		if claim := p.claimOn(id); claim.SessionID != id || claim.State != api.StateProcessed {
			t.Errorf("looking up %q gave %+v", id, claim)
		}
	}
}

func TestAwkwardPluginIDs(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	var plugins []*plugin
	for _, id := range awkwardIDs {
		plugins = append(plugins, g.install(id))
	}
	s := session("s", "text")
	s.LaneID = new("x.y *>/ 会话")
	_, err := g.admin.EndSession(t.Context(), s)
	check(t, err)
	for i, p := range plugins {
		claim := p.claim()
		p.finish(claim)
		if status := p.status(); claim.ConsumerID != awkwardIDs[i]+":work" || status.Processed != 1 || !status.Settled() {
			t.Errorf("plugin %q got %+v and stands at %+v", awkwardIDs[i], claim, status)
		}
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p := g.install("p")
	g.end("s", "text")
	held := p.claim()
	ack := "POST /v1/claims/" + held.ClaimID + "/ack"
	const end, entries = "POST /v1/sessions", `"entries": [{"role": "user", "text": "x"}]`

	for _, c := range []struct{ route, body, cause string }{
		{end, ``, "JSON"},
		{end, `{"sessionId": "a", "entries": [{"role": "user"`, "JSON"},
		{end, `[]`, "object"},
		{end, `{` + entries + `}`, "sessionId"},
		{end, `{"sessionId": 7, ` + entries + `}`, "sessionId"},
		{end, `{"sessionId": "a", "entries": "none"}`, "entries"},
		{end, `{"sessionId": "a", "entries": [{"role": "narrator", "text": "x"}]}`, "role"},
		{end, `{"sessionId": "a", "outcome": "fine", ` + entries + `}`, "outcome"},
		{end, fmt.Sprintf(`{"sessionId": %q, %s}`, strings.Repeat("x", api.MaxIDBytes+1), entries), fmt.Sprint(api.MaxIDBytes)},
		{end, `{"sessionId": "a", "entries": [{"role": "user", "text": "x", "more": ` + strings.Repeat("[", 50_000), "dep"},
		{"POST /v1/batch/sessions", `{"calls": [{}` + strings.Repeat(",{}", api.MaxBatch) + `]}`, fmt.Sprint(api.MaxBatch)},
		{"POST /v1/tokens", `{"role": "host", "name": "` + strings.Repeat("x", api.MaxBodyBytes) + `"}`, "16"},
		{"POST /v1/tokens", `{"role": "root"}`, "role"},
		{"PUT /v1/plugins/q", `{id: "q", sessionConsumers: [{effectKind: "Not Valid"}]}`, "effectKind"},
		{"PATCH /v1/config", `{"claims": {"leaseMs": -1}}`, "leaseMs"},
		{"GET /v1/sessions?limit=many", ``, "limit"},
		{"GET /v1/nothing", ``, "no such route"},
		{"POST /v1/claims", `{"limit": "all"}`, "limit"},
		{"POST /v1/claims", `{"leaseMs": -5}`, "leaseMs"},
		{"GET " + held.Transcript + "?view=short", ``, "view"},
		{ack, `{"kind": "done"}`, "kind"},
		{ack, `{"kind": "deferred", "retryAfterMs": -1}`, "retryAfterMs"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		token := g.adminToken
		if strings.HasPrefix(path, "/v1/claims") {
			token = p.token
		}
		status, body := g.request(token, method, path, strings.NewReader(c.body))
		var problem api.Error
		if err := json.Unmarshal(body, &problem); err != nil || status/100 != 4 || problem.Code == "" || !strings.Contains(problem.Detail, c.cause) {
			t.Errorf("%s with %.80s gave %d, want a 4xx that names %q: %.400s", c.route, c.body, status, c.cause, body)
		}
	}
	if s := p.status(); s.Leased != 1 || s.Pending+s.Processed+s.Dead != 0 {
		t.Errorf("a refused request changed something: %+v", s)
	}
}
