package ledger

import (
	"fmt"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

var processed = api.Ack{Kind: api.AckProcessed}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestBackoffDoublesUntilDead(t *testing.T) {
	b := open(t, "")
	b.send("s")
	for attempt := 1; attempt <= 5; attempt++ {
		c := b.lease().Claim
		expect(t, "attempt", c.AttemptCount, attempt)
		b.settle(c, api.Ack{Kind: api.AckFailed, Error: "no"})
		if attempt == 5 {
			break
		}
		wait, nominal := b.session("s").Claims[0].NotBefore-b.clock.Now, int64(1000)<<(attempt-1)
		expect(t, fmt.Sprintf("wait of %d near %d", wait, nominal), wait >= nominal/2 && wait <= nominal*3/2, true)
		b.pass(wait - 1)
		expect(t, "too early", b.lease().Verdict, Refused)
		b.pass(1)
	}
	expect(t, "state", b.session("s").Claims[0].State, api.StateDead)
	expect(t, "diagnostics", len(b.told.diagnostics), 1)
}

func TestLateAckCountsEvenAfterDeath(t *testing.T) {
	b := open(t, "limits: {maxAttempts: 1}")
	b.send("s")
	c := b.lease().Claim
	b.pass(30_000)
	expect(t, "after the lapse", b.session("s").Claims[0].State, api.StateDead)
	b.settle(c, processed)
	expect(t, "after the ack", b.session("s").Claims[0].State, api.StateProcessed)
	expect(t, "attempts", b.session("s").Claims[0].AttemptCount, 1)
}

func TestBackstopCountsUptimeAndSparesLeases(t *testing.T) {
	b := open(t, "")
	b.configure(`{"retention": {"backstopMs": 1000, "pruneAfterMs": 1}}`)
	b.send("leased")
	b.send("pending")
	b.clock.Now += 1e12
	b.pass(999)
	expect(t, "pinned after a jump of the clock", b.session("pending").Pinned, true)

	c := b.lease().Claim
	b.pass(1)
	expect(t, "pruned", b.session("pending").Pruned, true)
	expect(t, "event", b.told.diagnostics[0].Event, api.EventBackstop)
	expect(t, "the live lease", b.session("leased").Claims[0].State, api.StateLeased)
	b.settle(c, api.Ack{Kind: api.AckDeferred})
	b.pass(1)
	expect(t, "once its lease has ended", b.session("leased").Claims[0].State, api.StateReleased)
}

func TestDisabledConsumerPinsUntilTheBackstop(t *testing.T) {
	b := open(t, "enabled: false")
	b.send("s")
	b.pass(29 * 24 * 3600_000)
	expect(t, "verdict", b.lease().Verdict, Throttled)
	expect(t, "pruned", b.session("s").Pruned, false)
	b.pass(24 * 3600_000)
	expect(t, "event", b.told.diagnostics[0].Event, api.EventSkipped)
	expect(t, "pruned", b.session("s").Pruned, true)
}

func TestRateLimitSlides(t *testing.T) {
	b := open(t, "limits: {maxPerPeriod: 2, periodMs: 1000}")
	for i := range 4 {
		b.send(fmt.Sprint(i))
	}
	start := b.clock.Now
	b.lease()
	b.pass(900)
	b.lease()
	expect(t, "third lease at", b.lease().Until, start+1000)
	b.pass(100)
	expect(t, "third", b.lease().Verdict, Granted)
	expect(t, "fourth lease at", b.lease().Until, start+1900)
}

func TestCooldownHoldsTheConsumerAndCostsNoAttempt(t *testing.T) {
	b := open(t, "")
	b.send("a")
	b.send("b")
	b.settle(b.lease().Claim, api.Ack{Kind: api.AckDeferred, RetryAfterMs: 500, Cooldown: true})
	expect(t, "until", b.lease().Until, b.clock.Now+500)
	b.pass(500)
	expect(t, "attempt", b.lease().Claim.AttemptCount, 1)
}

func TestLiveWorkDoesNotWaitOutADeferredBackfill(t *testing.T) {
	b := open(t, "ordered: true")
	b.check(dropResult(b.end(api.SessionHeader{SessionID: "old", StoreOnly: true}, "x")))
	b.startBackfill(false)
	old := b.lease().Claim
	b.send("live")
	expect(t, "while the lane is held", b.lease().Verdict, Refused)
	b.settle(old, api.Ack{Kind: api.AckDeferred, RetryAfterMs: 3600_000})
	expect(t, "next", b.lease().Claim.SessionID, "live")
}

func TestDiagnosticsAreBounded(t *testing.T) {
	b := open(t, "")
	b.send("s")
	b.do(func(l *Ledger) error {
		for range keptDiagnostics + 5 {
			l.diagnose(l.findClaim(Ref{1, 1, 1}), api.EventDead, "no")
		}
		return nil
	})
	var list api.Diagnostics
	b.view(func(l *Ledger) (err error) {
		list, err = l.Diagnostics("", api.Page{After: "2", Limit: 1})
		if l.tx.Get(diagnosticKey(5)) != nil {
			t.Error("a dropped event is still stored")
		}
		return err
	})
	expect(t, "missed", list.Missed, true)
	expect(t, "oldest kept", list.Events[0].Cursor, "6")
}
