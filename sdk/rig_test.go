package sdk_test

import (
	"context"
	"io"
	"iter"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/sdk"
)

const (
	learnConsumer = "learner:learn"
	rigPatience   = 30 * time.Second
)

// rig is a real gateway with one plugin.
type rig struct {
	*gatewaytest.Gateway
	t      testing.TB
	plugin *sdk.Client
}

func newRig(t testing.TB) *rig {
	gw := gatewaytest.Start(t)
	gw.Configure(`{"claims": {"retryBaseMs": 1, "maxAttempts": 2, "sweepCadenceMs": 20}}`)
	return &rig{gw, t, gw.Install(`{id: "learner", sessionConsumers: [{effectKind: "learn"}]}`)}
}

func chat(id string, texts ...string) api.Session {
	session := api.Session{SessionHeader: api.SessionHeader{SessionID: id}}
	for _, text := range texts {
		session.Entries = append(session.Entries, api.Entry{Role: api.RoleUser, Text: text})
	}
	return session
}

func (r *rig) end(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		got(r.Admin.EndSession(r.t.Context(), chat(id, "hello"))).must(r.t)
	}
}

func (r *rig) status() api.ConsumerStatus {
	r.t.Helper()
	return got(r.Admin.Consumer(r.t.Context(), learnConsumer)).must(r.t)
}

func (r *rig) claimOf(sessionID string) api.ClaimInfo {
	r.t.Helper()
	return got(r.Admin.Session(r.t.Context(), sessionID)).must(r.t).Claims[0]
}

func (r *rig) pluginToken() string {
	return r.Token(api.TokenRequest{Role: api.TokenPlugin, Plugin: "learner"})
}

// through returns a client whose requests go to intercept, which may pass them on to the gateway.
func (r *rig) through(token string, intercept func(w http.ResponseWriter, req *http.Request, gateway http.Handler)) *sdk.Client {
	proxy := httputil.NewSingleHostReverseProxy(got(url.Parse(r.URL)).must(r.t))
	proxy.Transport, proxy.ErrorLog = &http.Transport{DisableKeepAlives: true}, log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { intercept(w, req, proxy) }))
	r.t.Cleanup(server.Close)
	return clientOf(r.t, server.URL, token)
}

func clientOf(t testing.TB, urls, token string) *sdk.Client {
	client := got(sdk.New(urls, token)).must(t)
	t.Cleanup(client.Close)
	return client
}

// running is a call of Work in the background.
type running struct {
	reports chan sdk.Report
	stop    context.CancelFunc
	result  chan error
}

func startWork(t testing.TB, client *sdk.Client, options sdk.WorkOptions, handler sdk.Handler) *running {
	ctx, stop := context.WithCancel(t.Context())
	w := &running{make(chan sdk.Report, 1000), stop, make(chan error, 1)}
	options.OnDone, options.Logger = func(report sdk.Report) { w.reports <- report }, slog.New(slog.DiscardHandler)
	var worker sync.WaitGroup
	worker.Go(func() { w.result <- client.Work(ctx, options, handler) })
	t.Cleanup(worker.Wait)
	return w
}

// expect returns the next report, which must have that ending.
func (w *running) expect(t testing.TB, ending sdk.Ending) sdk.Report {
	t.Helper()
	report := next(t, w.reports)
	if report.Ending != ending {
		t.Fatalf("the claim was %s (%v), want %s", report.Ending, report.Err, ending)
	}
	return report
}

func (w *running) expectReturn(t testing.TB) {
	t.Helper()
	if err := next(t, w.result); err != nil {
		t.Fatalf("Work: %v", err)
	}
}

type outcome[T any] struct {
	value T
	err   error
}

func got[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func (o outcome[T]) must(t testing.TB) T {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	return o.value
}

func (o outcome[T]) mustFail(t testing.TB, code api.Code) error {
	t.Helper()
	if api.CodeOf(o.err) != code {
		t.Fatalf("got %s (%v), want %s", api.CodeOf(o.err), o.err, code)
	}
	return o.err
}

func gather[T any](values iter.Seq2[T, error]) (all outcome[[]T]) {
	for value, err := range values {
		if all.err = err; err == nil {
			all.value = append(all.value, value)
		}
	}
	return all
}

func next[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(rigPatience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
