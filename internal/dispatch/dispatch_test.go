package dispatch

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a dispatcher on the real broker, with the one consumer p:k.
type rig struct {
	*Dispatcher
	t    *testing.T
	feed *feed
}

func start(t *testing.T, limits string) *rig {
	t.Parallel()
	s := storetest.Open(t)
	d, err := Start(t.Context(), s.Writer, s.Broker, hclog.NewNullLogger())
	check(t, err)
	t.Cleanup(d.Close)
	manifest, err := config.ParseManifest([]byte(`{id: "p", configSchema: {}, sessionConsumers: [{effectKind: "k", limits: {` + limits + `}}]}`))
	check(t, err)
	check(t, d.Update(t.Context(), func(l *ledger.Ledger) error {
		_, err := l.Install(manifest, api.InstallOptions{})
		return err
	}))
	return &rig{d, t, d.feeds[1]}
}

func check(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// end ends sessions with fresh ids.
func (r *rig) end(count int) {
	check(r.t, r.Update(r.t.Context(), func(l *ledger.Ledger) error {
		for range count {
			header, upload := api.SessionHeader{SessionID: fmt.Sprint(l.Status().Sessions)}, r.Store.NewUpload(r.t.Context())
			if _, err := upload.Write([]byte("s{}\n")); err != nil {
				return err
			}
			if _, err := l.End(&ledger.Ending{Header: header, Digests: ledger.Digests{}.Add(1, 4), Upload: upload}); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (r *rig) claim(request api.ClaimRequest, want int) []api.Claim {
	r.t.Helper()
	var claims []api.Claim
	parcels, err := r.Claim(r.t.Context(), "p", &request)
	for _, parcel := range parcels {
		claims = append(claims, parcel.Claim)
	}
	if err != nil || len(claims) != want {
		r.t.Fatalf("got %d claims, want %d: %v", len(claims), want, err)
	}
	return claims
}

// stallSweep leaves lapses to JetStream alone.
func (r *rig) stallSweep() {
	r.reaping.Lock()
	r.t.Cleanup(r.reaping.Unlock)
}

func TestLostOffersAreMadeAgain(t *testing.T) {
	for name, lose := range map[string]func(*rig) error{
		"messages": func(r *rig) error { r.feed.queue.Clear(r.t.Context()); return nil },
		"stream": func(r *rig) error {
			_, err := r.broker.ResetClaims(r.t.Context())
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "leaseMs: 900000")
			r.end(3)
			held := r.claim(api.ClaimRequest{}, 1)[0]
			check(t, lose(r))
			r.claim(api.ClaimRequest{Limit: 9}, 2)
			check(t, r.View(t.Context(), func(l *ledger.Ledger) error { return l.CheckLease("p", held.ClaimID) }))
		})
	}
}

func TestALapsedLeaseComesBackByRedelivery(t *testing.T) {
	r := start(t, "leaseMs: 200, maxAttempts: 1000")
	r.stallSweep()
	r.end(1)
	first := r.claim(api.ClaimRequest{}, 1)[0]
	if second := r.claim(api.ClaimRequest{WaitMs: 60_000}, 1)[0]; second.WorkID != first.WorkID || second.AttemptCount != 2 {
		t.Errorf("after %+v came %+v", first, second)
	}
}

// claimBundle leases three claims that share a message.
func (r *rig) claimBundle() []api.Claim {
	bulk := api.ClaimRequest{Limit: 100}
	r.claim(bulk, 0)
	r.end(3)
	claims := r.claim(bulk, 3)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, held := range r.feed.leases {
		if held.carrier.needed != len(r.feed.leases) {
			r.t.Errorf("a message carries %d of %d leases", held.carrier.needed, len(r.feed.leases))
		}
	}
	return claims
}

func TestABundleIsRedeliveredForItsLapsedClaimAlone(t *testing.T) {
	r := start(t, "leaseMs: 500, maxAttempts: 1000")
	r.stallSweep()
	claims := r.claimBundle()
	for _, claim := range claims[1:] {
		check(t, r.Update(t.Context(), func(l *ledger.Ledger) error {
			_, err := l.Ack("p", claim.ClaimID, &api.Ack{Kind: api.AckProcessed})
			return err
		}))
	}
	if again := r.claim(api.ClaimRequest{Limit: 100, WaitMs: 60_000}, 1)[0]; again.WorkID != claims[0].WorkID || again.AttemptCount != 2 {
		t.Errorf("after %+v came %+v", claims[0], again)
	}
}

func TestALiveLeaseKeepsNoLapsedOneInItsBundle(t *testing.T) {
	r := start(t, "leaseMs: 900000")
	claims := r.claimBundle()
	check(t, r.Update(t.Context(), func(l *ledger.Ledger) error {
		_, err := l.Renew("p", claims[1].ClaimID, api.Renewal{LeaseMs: 1})
		return err
	}))
	if again := r.claim(api.ClaimRequest{Limit: 100, WaitMs: 60_000}, 1)[0]; again.WorkID != claims[1].WorkID {
		t.Errorf("%s lapsed, and %s came back", claims[1].WorkID, again.WorkID)
	}
}

func TestTheAdvisoryDeadLettersAndTheEventIsPublished(t *testing.T) {
	r := start(t, "leaseMs: 2000, maxAttempts: 1")
	r.stallSweep()
	published := make(chan api.Diagnostic, 1)
	stop, err := r.broker.SubscribeDiagnostics(api.EventDead, func(subject string, body []byte) {
		var event api.Diagnostic
		if err := json.Unmarshal(body, &event); err != nil || !strings.HasPrefix(subject, "postlude.diagnostics.dlq_terminal.") {
			t.Errorf("%s: %v", subject, err)
		}
		published <- event
	})
	check(t, err)
	r.end(1)
	claim := r.claim(api.ClaimRequest{}, 1)[0]
	if event := <-published; event.WorkID != claim.WorkID || event.AttemptCount != 1 {
		t.Errorf("got %+v", event)
	}
	check(t, stop())
}

func TestALeaseMayOutlastItsMessage(t *testing.T) {
	r := start(t, "leaseMs: 20, maxAttempts: 1")
	r.end(1)
	claim := r.claim(api.ClaimRequest{LeaseMs: 900_000}, 1)[0]
	r.claim(api.ClaimRequest{WaitMs: 700}, 0)
	check(t, r.View(t.Context(), func(l *ledger.Ledger) error { return l.CheckLease("p", claim.ClaimID) }))
}

func TestAHangUpCostsNoAttempt(t *testing.T) {
	r := start(t, "")
	r.end(1)
	ctx, hangUp := context.WithCancel(t.Context())
	if _, err := r.Claim(hangsUpOnceLeased{ctx, hangUp, r}, "p", &api.ClaimRequest{}); err == nil {
		t.Fatal("the caller had gone, and got an answer")
	}
	if claim := r.claim(api.ClaimRequest{}, 1)[0]; claim.AttemptCount != 1 {
		t.Errorf("attempt %d", claim.AttemptCount)
	}
}

type hangsUpOnceLeased struct {
	context.Context
	hangUp func()
	rig    *rig
}

func (c hangsUpOnceLeased) Err() error {
	c.rig.mu.Lock()
	defer c.rig.mu.Unlock()
	if len(c.rig.feed.leases) > 0 {
		c.hangUp()
	}
	return c.Context.Err()
}

func TestOtherRequestsHoldingTheWholeWindowHideNoWork(t *testing.T) {
	r := start(t, "")
	r.end(minWindow + 1)
	r.mu.Lock()
	offered := len(r.feed.offered)
	r.mu.Unlock()
	if offered != minWindow {
		t.Fatalf("%d claims are on offer", offered)
	}

	// Requests take every message, and are slow to reach the ledger.
	for taken := 0; taken < minWindow; {
		w := newWaiter("p", &api.ClaimRequest{})
		r.mu.Lock()
		check(t, r.choose(w))
		e, _ := w.plan(true)
		if taken += len(e.offers); len(e.offers) == 0 {
			w.join()
			r.mu.Unlock()
			<-w.wake
			r.mu.Lock()
			w.leave()
		}
		r.mu.Unlock()
	}
	r.claim(api.ClaimRequest{}, 1)
}
