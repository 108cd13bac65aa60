package sdk_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func TestURLs(t *testing.T) {
	same(t, "URL", clientOf(t, " a:1, https://b/under/ ,", "").URL(), "http://a:1,https://b/under")
	for _, bad := range []string{"", " , ", "nats://a", "http://", "a:port", "http://me:secret@a", "a?b"} {
		if err := got(sdk.New(bad, "")).mustFail(t, api.CodeInvalidInput); strings.Contains(err.Error(), "secret") {
			t.Errorf("the error shows a password: %v", err)
		}
	}
	t.Setenv("POSTLUDE_URL", "")
	same(t, "the default URL", got(sdk.FromEnv()).must(t).URL(), "http://"+api.DefaultAddress)
}

func TestTokenAsFilesHoldIt(t *testing.T) {
	r := newRig(t)
	same(t, "role", got(r.plugin.WithToken("\uFEFF"+r.AdminToken+"\r\n").Self(t.Context())).must(t).Role, api.TokenAdmin)
	_ = got(r.plugin.WithToken("two\nlines").Self(t.Context())).mustFail(t, api.CodeUnauthenticated)
}

func TestFailsOverAndStaysThere(t *testing.T) {
	r := newRig(t)
	var asked atomic.Int64
	unavailable := r.through("", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		asked.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	client := clientOf(t, unavailable.URL()+","+r.URL, r.AdminToken).WithRetryBudget(0)
	got(client.EndSession(t.Context(), chat("s", "hello"))).must(t)
	got(client.CreateToken(t.Context(), api.TokenRequest{Role: api.TokenHost})).must(t)
	same(t, "calls of the first URL", asked.Load(), 1)
}

func TestOutage(t *testing.T) {
	r := newRig(t)
	r.Stop()
	hasty := clientOf(t, r.URL, r.AdminToken).WithRetryBudget(0)
	if err := got(hasty.Status(t.Context())).mustFail(t, api.CodeUnavailable); !errors.Is(err, sdk.ErrUnreachable) {
		t.Errorf("%v is not ErrUnreachable", err)
	}

	patient, results := clientOf(t, r.URL, r.AdminToken), make(chan error, 2)
	go func() { results <- got(patient.CreateToken(t.Context(), api.TokenRequest{Role: api.TokenHost})).err }()
	go func() {
		results <- got(patient.StreamSession(t.Context(), chat("s").SessionHeader, said(3, nil), nil)).err
	}()
	r.Restart()
	same(t, "errors", errors.Join(next(t, results), next(t, results)), nil)
}

func TestOnlySafeCallsAreRepeatedWhenAnAnswerIsLost(t *testing.T) {
	r := newRig(t)
	var lose atomic.Bool
	client := r.through(r.AdminToken, func(w http.ResponseWriter, req *http.Request, gateway http.Handler) {
		if lose.Swap(false) {
			gateway.ServeHTTP(httptest.NewRecorder(), req)
			panic(http.ErrAbortHandler)
		}
		gateway.ServeHTTP(w, req)
	})
	lose.Store(true)
	same(t, "duplicate", got(client.EndSession(t.Context(), chat("s", "hello"))).must(t).Duplicate, true)

	before := len(got(client.Tokens(t.Context())).must(t))
	lose.Store(true)
	_ = got(client.CreateToken(t.Context(), api.TokenRequest{Role: api.TokenHost})).mustFail(t, api.CodeOutcomeUnknown)
	same(t, "tokens", len(got(client.Tokens(t.Context())).must(t)), before+1)
}

func TestAnUnknownOutcomeIsNotReportedAsNotApplied(t *testing.T) {
	answering := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.URL
	}
	client := clientOf(t, answering(http.StatusGatewayTimeout)+","+answering(http.StatusServiceUnavailable), "").WithRetryBudget(0)
	_ = got(client.EndSession(t.Context(), chat("s", "hello"))).mustFail(t, api.CodeOutcomeUnknown)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		same(t, "path", req.URL.Path, "/v1/status")
		http.Redirect(w, req, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	_ = got(clientOf(t, server.URL, "secret").Status(t.Context())).mustFail(t, api.CodeInvalidInput)
}

func TestCancelledCallsReturnTheContextsError(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	client := r.through(r.pluginToken(), func(w http.ResponseWriter, req *http.Request, gateway http.Handler) {
		cancel()
		gateway.ServeHTTP(w, req)
	})
	same(t, "error", got(client.Claim(ctx, api.ClaimRequest{WaitMs: 60_000})).err, context.Canceled)
}
