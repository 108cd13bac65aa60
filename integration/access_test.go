//go:build linux || darwin

package integration

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

func TestAPluginReachesNoOtherPluginsClaims(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	owner := g.install("owner")
	other := g.installManifest(`{id: "other", sessionConsumers: [{effectKind: "work"}]}`)
	private := session("s", "private words")
	private.LaneID = new("telegram:direct:42")
	_, err := g.admin.EndSession(t.Context(), private)
	check(t, err)

	for _, request := range []api.ClaimRequest{{}, {EffectKind: "work"}, {LaneID: private.LaneID}} {
		if claims, _ := other.Claim(t.Context(), request); len(claims) > 0 {
			t.Fatalf("%+v gave %+v", request, claims)
		}
	}
	held := owner.claim()
	path := "/v1/claims/" + held.ClaimID
	for _, call := range [][3]string{
		{"GET", held.Transcript, ""},
		{"POST", path + "/renew", `{"leaseMs": 1}`},
		{"POST", path + "/ack", `{"kind": "processed"}`},
	} {
		status, body := g.request(other.token, call[0], call[1], strings.NewReader(call[2]))
		if status/100 != 4 || strings.Contains(string(body), "private words") {
			t.Errorf("%s %s gave %d: %s", call[0], call[1], status, body)
		}
	}
	if _, err := other.Ack(t.Context(), held.ClaimID, api.Ack{Kind: api.AckProcessed}); err == nil {
		t.Error("the SDK's ack went through")
	}
	if claim := owner.claimOn("s"); claim.State != api.StateLeased || claim.LeaseExpiresAt != held.LeaseExpiresAt || owner.firstText(held) != "private words" {
		t.Errorf("the owner's lease was touched: %+v", claim)
	}

	_, err = owner.Ack(t.Context(), held.ClaimID, api.Ack{Kind: api.AckFailed, Error: "no", Retryable: new(false)})
	check(t, err)
	for _, path := range []string{"/v1/diagnostics", "/v1/self"} {
		_, own := g.request(owner.token, "GET", path, nil)
		_, foreign := g.request(other.token, "GET", path, nil)
		if !strings.Contains(string(own), "owner") || strings.Contains(string(foreign), "owner") {
			t.Errorf("%s shows the owner %s and the other plugin %s", path, own, foreign)
		}
	}
}

var (
	openRoutes   = regexp.MustCompile(`^(get /(healthz|readyz|openapi\.json)|post /v1/console/logins)$`)
	pluginRoutes = regexp.MustCompile(`^\w+ /v1/(self|claims|notices|diagnostics|state|events|system-events|batch/(acks|state|system-events))(/|$)|^post /v1/heartbeats(/run)?$`)
	pathVariable = regexp.MustCompile(`\{[^}]*\}`)
)

// The routes come from the OpenAPI document, so a new one is closed to plugins until it is listed above.
func TestAPluginReachesNoOperatorRoute(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p := g.install("p")
	g.end("p", "text")
	_, document := g.request("", "GET", "/openapi.json", nil)
	var spec struct {
		Paths map[string]map[string]any `json:"paths"`
	}
	check(t, json.Unmarshal(document, &spec))
	if spec.Paths["/v1/tokens"]["post"] == nil {
		t.Fatalf("the document lacks routes: %.200s", document)
	}

	for route, methods := range spec.Paths {
		for method := range methods {
			expect := func(token string, want int) {
				status, body := g.request(token, strings.ToUpper(method), pathVariable.ReplaceAllString(route, "p"), strings.NewReader("{}"))
				if status != want {
					t.Errorf("%s %s gave %d, want %d: %s", method, route, status, want, body)
				}
			}
			if openRoutes.MatchString(method + " " + route) {
				continue
			}
			expect("", http.StatusUnauthorized)
			if !pluginRoutes.MatchString(method + " " + route) {
				expect(p.token, http.StatusForbidden)
			}
		}
	}
}
