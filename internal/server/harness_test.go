package server_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
)

const (
	processed = `{"kind": "processed"}`
	fatal     = `{"kind": "failed", "error": "no", "retryable": false}`
	patiently = `{"waitMs": 60000}`
)

// client speaks plain HTTP, and holds every answer against the OpenAPI document.
type client struct {
	t     *testing.T
	url   string
	token string
}

// rig is a gateway with the plugin p.
type rig struct {
	*gatewaytest.Gateway
	t             *testing.T
	admin, worker client
}

// start gives p one consumer, p:k, with these further members.
func start(t *testing.T, members string) *rig {
	t.Parallel()
	r := &rig{Gateway: gatewaytest.Start(t), t: t}
	r.admin = client{t, r.URL, r.AdminToken}
	r.worker = r.install("p", consumer("k", members))
	return r
}

func consumer(kind, members string) string {
	return fmt.Sprintf(`{effectKind: %q, consumeLanes: ["*"], %s}`, kind, members)
}

func manifest(id string, consumers ...string) string {
	return fmt.Sprintf(`{id: %q, configSchema: {type: "object"}, sessionConsumers: [%s]}`, id, strings.Join(consumers, ","))
}

func (r *rig) install(id string, consumers ...string) client {
	r.t.Helper()
	call[api.Installed](r.admin, "PUT /v1/plugins/"+id, manifest(id, consumers...))
	return r.as(fmt.Sprintf(`{"role": "plugin", "plugin": %q}`, id))
}

func (r *rig) as(request string) client {
	r.t.Helper()
	return client{r.t, r.URL, call[api.Token](r.admin, "POST /v1/tokens", request).Token}
}

// send may be used from any goroutine.
func (c client) send(ctx context.Context, route, body string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Close = true; c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (c client) do(route, body string) (int, []byte) {
	c.t.Helper()
	response, err := c.send(c.t.Context(), route, body)
	check(c.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(c.t, err)
	check(c.t, conforms(c, response, answer))
	return response.StatusCode, answer
}

func (c client) text(route, body string) []byte {
	c.t.Helper()
	status, answer := c.do(route, body)
	if status != http.StatusOK {
		c.t.Fatalf("%s: %s", route, answer)
	}
	return answer
}

func call[Out any](c client, route, body string) (out Out) {
	c.t.Helper()
	check(c.t, json.Unmarshal(c.text(route, body), &out))
	return out
}

func (c client) refused(route, body string, code api.Code, mention string) {
	c.t.Helper()
	status, answer := c.do(route, body)
	var problem api.Error
	if json.Unmarshal(answer, &problem) != nil || problem.Code != code || problem.Status != status || !strings.Contains(problem.Detail, mention) {
		c.t.Errorf("%.80s %.80s: got %d %.300s, want %s naming %q", route, body, status, answer, code, mention)
	}
}

func (c client) claim(options string) []api.Claim {
	c.t.Helper()
	return call[api.Claims](c, "POST /v1/claims", options).Claims
}

func (c client) one(options string) api.Claim {
	c.t.Helper()
	claims := c.claim(options)
	equal(c.t, len(claims), 1)
	return claims[0]
}

func ackRoute(claim api.Claim) string { return "POST /v1/claims/" + claim.ClaimID + "/ack" }

func (c client) ack(claim api.Claim, body string) api.ClaimState {
	c.t.Helper()
	return call[api.Acked](c, ackRoute(claim), body).State
}

// texts reads a transcript.
func (c client) texts(path string) (texts []string) {
	c.t.Helper()
	for line := range bytes.Lines(c.text("GET "+path, "")) {
		var entry api.Entry
		check(c.t, json.Unmarshal(line, &entry))
		texts = append(texts, entry.Text)
	}
	return texts
}

// session is a body with further header members, each followed by a comma.
func session(id, members string, texts ...string) string {
	var entries []api.Entry
	for _, text := range texts {
		entries = append(entries, api.Entry{Role: api.RoleUser, Text: text})
	}
	quoted, _ := json.Marshal(id) // strings always marshal
	list, _ := json.Marshal(entries)
	return fmt.Sprintf(`{"sessionId": %s, %s "entries": %s}`, quoted, members, list)
}

func (r *rig) end(id, members string, texts ...string) api.SessionEnded {
	r.t.Helper()
	return call[api.SessionEnded](r.admin, "POST /v1/sessions", session(id, members, texts...))
}

// endMany ends the sessions s0, s1 and so on.
func (r *rig) endMany(count int, members string) {
	r.t.Helper()
	calls := make([]string, count)
	for i := range calls {
		calls[i] = session(fmt.Sprint("s", i), members, "hello")
	}
	r.admin.text("POST /v1/batch/sessions", `{"calls": [`+strings.Join(calls, ",")+`]}`)
}

func (r *rig) show(id string) api.SessionInfo {
	r.t.Helper()
	return call[api.SessionInfo](r.admin, "GET /v1/sessions/"+id, "")
}

func (r *rig) counts() api.ConsumerStatus {
	r.t.Helper()
	return call[api.ConsumerStatus](r.admin, "GET /v1/consumers/p:k", "")
}

func sessionsOf(claims []api.Claim) (ids []string) {
	for _, claim := range claims {
		ids = append(ids, claim.SessionID)
	}
	return ids
}

func check(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Helper()
		t.Fatalf("-want +got:\n%.2000s", diff)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}
