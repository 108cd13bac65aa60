package console_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/sdk"
)

type rig struct {
	*gatewaytest.Gateway
	t *testing.T
}

func start(t *testing.T) rig {
	t.Parallel()
	return rig{gatewaytest.Start(t), t}
}

func (r rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// expect makes a request, and returns the answer if it has the status and holds the parts.
func (r rig) expect(token, route, body string, status int, parts ...string) string {
	r.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.URL+path, strings.NewReader(body))
	r.check(err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true // a test may restart the gateway
	response, err := http.DefaultClient.Do(request)
	r.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.check(err)
	if response.StatusCode != status {
		r.t.Fatalf("%s: got %d, want %d: %s", route, response.StatusCode, status, text)
	}
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			r.t.Errorf("%s lacks %q: %s", route, part, text)
		}
	}
	return string(text)
}

func read[T any](r rig, path string) (answer T) {
	r.t.Helper()
	r.check(json.Unmarshal([]byte(r.expect(r.AdminToken, "GET "+path, "", http.StatusOK)), &answer))
	return answer
}

func (r rig) code(admin *sdk.Client) string {
	link, err := admin.ConsoleLink(r.t.Context())
	r.check(err)
	return strings.TrimPrefix(link.Path, "/console#code=")
}

func (r rig) exchange(code string, status int) string {
	r.t.Helper()
	var login api.ConsoleLogin
	r.check(json.Unmarshal([]byte(r.expect("", "POST /v1/console/logins", fmt.Sprintf(`{"code": %q}`, code), status)), &login))
	return login.Token
}

func TestALoginCannotOutlastItself(t *testing.T) {
	r := start(t)
	code := r.code(r.Admin)
	r.expect(code, "GET /v1/status", "", http.StatusUnauthorized)
	login := r.exchange(code, http.StatusOK)
	for _, spent := range []string{code, login, r.AdminToken, ""} {
		r.exchange(spent, http.StatusUnauthorized)
	}
	r.exchange(strings.Repeat("x", 2000), http.StatusRequestEntityTooLarge)

	r.Restart()
	r.expect(login, "GET /v1/status", "", http.StatusOK)
	for _, route := range []string{"POST /v1/tokens", "POST /v1/console/links", "GET /v1/backup", "GET /v1/config", "PUT /v1/plugins/p", "DELETE /v1/sessions/s"} {
		r.expect(login, route, "", http.StatusForbidden, "not open to the console")
	}
	r.expect(login, "DELETE /v1/console/logins", "", http.StatusOK)
	r.expect(login, "GET /v1/status", "", http.StatusUnauthorized, "gateway console")
}

func TestRevokingATokenEndsItsLinksAndLogins(t *testing.T) {
	r := start(t)
	token, err := r.Admin.CreateToken(t.Context(), api.TokenRequest{Role: api.TokenAdmin})
	r.check(err)
	admin := r.Client(token.Token)
	unused, login, another := r.code(admin), r.exchange(r.code(admin), http.StatusOK), r.exchange(r.code(r.Admin), http.StatusOK)
	_, err = r.Admin.RevokeToken(t.Context(), token.ID)
	r.check(err)
	r.exchange(unused, http.StatusUnauthorized)
	r.expect(login, "GET /v1/status", "", http.StatusUnauthorized)
	r.expect(another, "GET /v1/status", "", http.StatusOK)
}

func TestThePageNeedsNoToken(t *testing.T) {
	r := start(t)
	r.expect("", "GET /console", "", http.StatusOK, "console/main.js")
	r.expect("", "GET /console/main.js", "", http.StatusOK, "import")
	r.expect("", "GET /console/console.go", "", http.StatusNotFound)
}

func TestASystemEventIsNotTakenForAWatcher(t *testing.T) {
	r := start(t)
	event := api.SystemEventRequest{Target: api.Target{SessionKey: "agent:main:main"}, SystemNote: api.SystemNote{Text: "hello"}}
	_, err := r.Install(`{id: "p", sessionConsumers: [{effectKind: "k"}]}`).EnqueueSystemEvent(t.Context(), event)
	r.check(err)
	r.expect(r.AdminToken, "GET /v1/sources", "", http.StatusOK, `"watchers":[]`)
}

func TestBrowsingState(t *testing.T) {
	r, ctx := start(t), t.Context()
	plugin := r.Install(`{id: "p"}`)
	r.Install(`{id: "other"}`)
	for _, options := range []api.KeyedOptions{{Namespace: "n", Retention: api.Retained}, {Namespace: "n", MaxEntries: new(int64(9))}} {
		store, err := sdk.OpenKeyed[string](plugin, options)
		r.check(err)
		for _, key := range []string{"a", "b1", "b2", "c"} {
			r.check(store.Register(ctx, key, options.Retention+strings.Repeat("é", api.MaxPreviewBytes)))
		}
	}
	blobs, err := sdk.OpenBlobs[string](plugin, api.BlobOptions{Namespace: "files", MaxEntries: 9, MaxBytesPerEntry: 9, MaxBytesPerNamespace: 9})
	r.check(err)
	r.check(blobs.Register(ctx, "f", strings.NewReader("12345"), "meta"))
	_, err = sdk.OpenQueue[int](plugin, api.QueueOptions{}).Enqueue(ctx, "e", 7, sdk.EnqueueOptions{})
	r.check(err)
	_, err = r.Admin.UpdatePlugin(ctx, "p", api.PluginPatch{StateAccess: new(false)})
	r.check(err)

	var seen []string
	for page := (api.StoreList{}); seen == nil || page.Next != ""; {
		page = read[api.StoreList](r, "/v1/plugins/p/stores?limit=1&after="+page.Next)
		seen = append(seen, fmt.Sprint(page.Stores[0].StoreName, page.Stores[0].Rows))
	}
	for page := (api.StoredRows{Next: "AA"}); page.Next != ""; {
		page = read[api.StoredRows](r, "/v1/plugins/p/rows?kind=keyed&name=n&retained=true&prefix=b&limit=1&after="+page.Next)
		seen = append(seen, fmt.Sprintf("%s %.10s %t", page.Rows[0].Key, page.Rows[0].Preview, page.Rows[0].Cut))
	}
	want := `{keyed n true} 4; {keyed n false} 4; {blob files false} 1; {queue default false} 1; b1 "retainedé true; b2 "retainedé true`
	if got := strings.Join(seen, "; "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for path, part := range map[string]string{
		"p/rows?kind=blob&name=files":                 `"key":"f","preview":"\"meta\"","bytes":5`,
		"p/rows?kind=queue&name=default":              `"key":"e","preview":"7","bytes":1,"status":"pending"`,
		"p/rows?kind=keyed&name=n&prefix=a&after=eno": `"rows":[]`,
		"other/rows?kind=keyed&name=n":                `"rows":[]`,
		"other/stores":                                `"stores":[]`,
	} {
		r.expect(r.AdminToken, "GET /v1/plugins/"+path, "", http.StatusOK, part)
	}
	r.expect(r.AdminToken, "GET /v1/plugins/p/rows?kind=table", "", http.StatusBadRequest, "keyed, blob or queue")
	r.expect(r.AdminToken, "GET /v1/plugins/p/stores?after=*", "", http.StatusBadRequest, "cursor")
}

func TestMetrics(t *testing.T) {
	r, ctx := start(t), t.Context()
	plugin := r.Install(`{id: "p\"", sessionConsumers: [{effectKind: "k"}]}`)
	for _, ack := range []api.Ack{{Kind: api.AckProcessed}, {Kind: api.AckFailed, Error: "no", Retryable: new(false)}, {Kind: api.AckDeferred}} {
		_, err := r.Admin.EndSession(ctx, api.Session{SessionHeader: api.SessionHeader{SessionID: string(ack.Kind)}, Entries: []api.Entry{{Role: api.RoleUser, Text: "hi"}}})
		r.check(err)
		claims, err := plugin.Claim(ctx, api.ClaimRequest{WaitMs: 60_000})
		r.check(err)
		_, err = plugin.Ack(ctx, claims[0].ClaimID, ack)
		r.check(err)
	}
	scraper := r.Token(api.TokenRequest{Role: api.TokenMetrics})
	r.expect("", "GET /metrics", "", http.StatusUnauthorized)
	r.expect(r.Token(api.TokenRequest{Role: api.TokenHost}), "GET /metrics", "", http.StatusForbidden)
	r.expect(scraper, "GET /v1/status", "", http.StatusForbidden)
	text := r.expect(scraper, "GET /metrics", "", http.StatusOK,
		`postlude_claims{consumer="p\":k",state="pending"} 1`, `postlude_claims{consumer="p\":k",state="dead"} 1`,
		`postlude_claims_closed_total{consumer="p\":k",outcome="processed"} 1`, `postlude_attempt_failures_total{consumer="p\":k"} 1`,
		`postlude_node_up{node="gateway"} 1`, "postlude_sessions_total 3")
	if strings.Contains(text, "postlude_commit_group_size_count 0") {
		t.Error("no commit was observed")
	}
	for _, path := range []string{"../../deploy/alerts.yml", "../../docs/console.md"} {
		page, err := os.ReadFile(path)
		r.check(err)
		for _, name := range regexp.MustCompile(`postlude_\w+`).FindAllString(string(page), -1) {
			if !regexp.MustCompile(`\b` + name + `\b`).MatchString(text) {
				t.Errorf("%s names %s, which is not a metric", path, name)
			}
		}
	}
}
