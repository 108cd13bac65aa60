package relay

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postlude-dev/postlude/api"
)

var ran = api.HeartbeatResult{Status: api.HeartbeatRan}

// bench is a pacemaker and a host, on synctest's clock.
type bench struct {
	*Pacemaker
	t     *testing.T
	host  *Host
	leave func()
}

func onBench(t *testing.T, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{Pacemaker: NewPacemaker(), t: t}
		b.host, b.leave = b.Subscribe(api.HeartbeatQuery{})
		test(b)
		b.leave()
	})
}

func (b *bench) ask(agent string, intent api.WakeIntent, reason string) {
	b.t.Helper()
	if err := b.Request("p", api.WakeRequest{Wake: api.Wake{Target: api.Target{AgentID: agent}, Reason: reason}, Intent: intent}); err != nil {
		b.t.Fatal(err)
	}
}

// after lets time pass, and checks the reasons of the runs that began in it.
func (b *bench) after(wait time.Duration, reasons string) []api.Heartbeat {
	b.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	beats, _, _ := b.host.Take()
	var got []string
	for _, beat := range beats {
		got = append(got, beat.Reason)
	}
	if slices.Sort(got); strings.Join(got, " ") != reasons {
		b.t.Fatalf("after %v the runs are %q, want %q", wait, got, reasons)
	}
	return beats
}

func (b *bench) answer(result api.HeartbeatResult, beats []api.Heartbeat) {
	b.t.Helper()
	for _, beat := range beats {
		if err := b.Report(beat.ID, result); err != nil {
			b.t.Fatal(err)
		}
	}
}

func TestRequestsMerge(t *testing.T) {
	onBench(t, func(b *bench) {
		b.ask("a", api.WakeImmediate, "older")
		b.after(200*time.Millisecond, "")
		b.ask("a", api.WakeImmediate, " ")
		b.ask("a", api.WakeEvent, "lighter")
		b.ask("a", api.WakeTask, "task")
		b.answer(ran, b.after(50*time.Millisecond, "requested"))
		b.after(minSpacing-time.Millisecond, "")
		b.after(time.Millisecond, "task")
	})
}

func TestGuards(t *testing.T) {
	onBench(t, func(b *bench) {
		for range floodStarts {
			b.ask("a", api.WakeImmediate, "now")
			b.answer(ran, b.after(time.Second, "now"))
		}
		b.ask("a", api.WakeImmediate, "flooded")
		b.ask("other", api.WakeImmediate, "other")
		b.answer(ran, b.after(55*time.Second, "other"))
		b.answer(ran, b.after(defaultCoalesce, "flooded"))
		b.ask("a", api.WakeManual, "manual")
		b.answer(ran, b.after(defaultCoalesce, "manual"))

		b.ask("a", api.WakeScheduled, "early")
		b.after(defaultPeriod, "")
		b.ask("a", api.WakeScheduled, "due")
		b.after(defaultCoalesce, "due")
	})
}

func TestRunsTakeTurns(t *testing.T) {
	onBench(t, func(b *bench) {
		for i, agent := range []string{"a", "b", "c", "d", "e", "", "f"} {
			b.ask(agent, api.WakeManual, fmt.Sprint(i))
			time.Sleep(time.Millisecond)
		}
		first := b.after(time.Second, "0 1 2 3")
		b.ask("a", api.WakeManual, "again")
		b.after(time.Second, "")
		b.answer(ran, first)
		b.answer(ran, b.after(0, "4"))
		b.answer(ran, b.after(0, "5"))
		b.after(0, "6 again")
	})
}

func TestRetries(t *testing.T) {
	skipped := func(reason string) api.HeartbeatResult {
		return api.HeartbeatResult{Status: api.HeartbeatSkipped, Reason: reason}
	}
	onBench(t, func(b *bench) {
		b.ask("a", api.WakeEvent, "r")
		beats := b.after(defaultCoalesce, "r")
		for range 2 * floodStarts {
			b.answer(skipped("active-run"), beats)
			beats = b.after(quickRetry, "r")
		}
		b.answer(skipped("preempted"), beats)
		b.after(slowRetry-time.Second, "")
		b.after(time.Second, "r")

		b.leave()
		b.host, b.leave = b.Subscribe(api.HeartbeatQuery{})
		b.answer(skipped("disabled"), b.after(minSpacing, "r"))
		b.ask("b", api.WakeManual, "unanswered")
		b.after(time.Hour, "unanswered")
		b.ask("b", api.WakeManual, "next")
		b.answer(api.HeartbeatResult{Status: api.HeartbeatFailed}, b.after(time.Second, "next"))
		b.after(time.Hour, "")
	})
}

func TestRequestsWaitForAHostWithinALimit(t *testing.T) {
	onBench(t, func(b *bench) {
		b.leave()
		for i := range api.MaxPendingWakes {
			b.ask(fmt.Sprint(i), api.WakeEvent, "r")
		}
		if err := b.Request("p", api.WakeRequest{}); api.CodeOf(err) != api.CodeTooLarge {
			t.Errorf("one more request gave %v", err)
		}
		time.Sleep(time.Hour)
		b.host, b.leave = b.Subscribe(api.HeartbeatQuery{})
		b.after(0, "r r r r")
	})
}
