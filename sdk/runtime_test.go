package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

const telegramChat = "agent:main:telegram:direct:42"

func (r *rig) host() *sdk.Client { return r.Client(r.Token(api.TokenRequest{Role: api.TokenHost})) }

func TestSectionIsThePluginsOwn(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	tuned := r.Install(`{id: "tuned", configSchema: {properties: {runs: {type: "integer"}}}}`)
	changes := follow(t, tuned.FollowSection)
	unset := next(t, changes)
	same(t, "the unset section", len(unset.Config), 0)

	r.Configure(`{"claims": {"leaseMs": 777}, "plugins": {"learner": {"config": {"key": "secret"}}}}`)
	write := api.SectionWrite{Config: []byte(`{"runs": 0, "none": null}`), BaseHash: unset.Hash, AfterWrite: api.AfterWrite{Mode: "restart", Reason: "why"}}
	written := got(tuned.ReplaceSection(ctx, write)).must(t)
	same(t, "followUp", written.FollowUp, api.FollowUp{AfterWrite: write.AfterWrite, RequiresRestart: true})
	same(t, "the notice", string(next(t, changes).Config), `{"none":null,"runs":0}`)
	_ = got(tuned.ReplaceSection(ctx, write)).mustFail(t, api.CodeConflict)
	_ = got(tuned.ReplaceSection(ctx, api.SectionWrite{Config: []byte(`{"runs": "many"}`)})).mustFail(t, api.CodeInvalidInput)
	_ = got(tuned.ReplaceSection(ctx, api.SectionWrite{Config: fmt.Appendf(nil, `{"a": "%*s"}`, api.MaxSectionBytes, "")})).mustFail(t, api.CodeTooLarge)
	_ = got(tuned.Config(ctx)).mustFail(t, api.CodeForbidden)
	same(t, "the other's section", string(got(r.plugin.Section(ctx)).must(t).Config), `{"key":"secret"}`)
	same(t, "the operator's setting", r.status().Limits.LeaseMs, 777)

	r.Restart()
	r.Configure(`{"plugins": {"tuned": {"config": {"runs": 10}}}}`)
	same(t, "the operator's change", string(next(t, changes).Config), `{"none":null,"runs":10}`)
	var writers sync.WaitGroup
	for range 5 {
		writers.Go(func() {
			_, err := sdk.MutateSection(ctx, tuned, api.AfterWrite{}, func(draft *map[string]int) error { (*draft)["runs"]++; return nil })
			same(t, "a mutation's error", err, nil)
		})
	}
	writers.Wait()
	same(t, "after five mutations", string(got(tuned.Section(ctx)).must(t).Config), `{"none":0,"runs":15}`)
}

func notesOf(t *testing.T, c *sdk.Client, target api.Target) string {
	t.Helper()
	var texts []string
	for _, event := range got(c.PeekSystemEvents(t.Context(), target)).must(t) {
		texts = append(texts, event.Text)
	}
	return strings.Join(texts, " ")
}

func leaveNote(t *testing.T, c *sdk.Client, target api.Target, text string) outcome[bool] {
	return got(c.EnqueueSystemEvent(t.Context(), api.SystemEventRequest{Target: target, SystemNote: api.SystemNote{Text: text}}))
}

func TestSystemEventsRefuseRepeats(t *testing.T) {
	r, target := newRig(t), api.Target{SessionKey: "agent:main:main"}
	for i, step := range []struct {
		text, context, route string
		replace, queued      bool
	}{
		{text: " \n"},
		{text: " a ", queued: true},
		{text: "a"},
		{text: "b", context: "Job", queued: true},
		{text: "a", queued: true},
		{text: "b", context: " job "},
		{text: "b", context: "job", replace: true},
		{text: "c", context: "job", route: `{"to":"x","channel":"y"}`, queued: true},
		{text: "c", context: "job", route: `{"channel":"y","to":"x"}`},
		{text: "d", context: "job", queued: true},
		{text: "d", context: "job", replace: true, queued: true},
	} {
		request := api.SystemEventRequest{Target: target, SystemNote: api.SystemNote{Text: step.text, ContextKey: step.context}, Replace: step.replace}
		if step.route != "" {
			request.DeliveryContext = []byte(step.route)
		}
		same(t, fmt.Sprint("step ", i), got(r.plugin.EnqueueSystemEvent(t.Context(), request)).must(t), step.queued)
	}
	_ = got(r.plugin.EnqueueSystemEvent(t.Context(), api.SystemEventRequest{Target: target, Replace: true})).mustFail(t, api.CodeInvalidInput)
	r.Restart()
	same(t, "the notes", notesOf(t, r.host(), target), "a a c d")
	same(t, "drained", len(got(r.host().DrainSystemEvents(t.Context(), target)).must(t)), 4)
	same(t, "a drained text is taken again", leaveNote(t, r.plugin, target, "a").must(t), true)
}

func TestSystemEventsHaveOwners(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	host, other, global := r.host(), r.Install(`{id: "other", sessionConsumers: [{effectKind: "e"}]}`), api.Target{AgentID: " Ops ", SessionKey: "Global"}
	for _, target := range []api.Target{{}, {SessionKey: "global"}, {AgentID: "!!", SessionKey: "main"}, {AgentID: "a", SessionKey: "agent:b:main"}, {SessionKey: "agent:b"}} {
		_ = leaveNote(t, host, target, "x").mustFail(t, api.CodeInvalidInput)
	}
	for _, key := range []string{telegramChat, "agent:main:subagent:1"} {
		_ = leaveNote(t, r.plugin, api.Target{SessionKey: key}, "x").mustFail(t, api.CodeForbidden)
		_ = got(r.plugin.PeekSystemEvents(ctx, api.Target{SessionKey: key})).mustFail(t, api.CodeForbidden)
	}
	_ = got(r.Client(r.Token(api.TokenRequest{Role: api.TokenMetrics})).PeekSystemEvents(ctx, global)).mustFail(t, api.CodeForbidden)

	leaveNote(t, other, global, "quiet").must(t)
	for i := range 25 {
		same(t, "queued", leaveNote(t, r.plugin, global, string(rune('a'+i))).must(t), true)
	}
	same(t, "the host's view", notesOf(t, host, api.Target{SessionKey: "agent:ops:global"}), "quiet g h i j k l m n o p q r s t u v w x y")
	same(t, "a plugin's view", notesOf(t, other, global), "quiet")
	same(t, "another agent's", notesOf(t, host, api.Target{AgentID: "main", SessionKey: "global"}), "")

	seen := got(host.PeekSystemEvents(ctx, global)).must(t)
	same(t, "consuming another's", other.ConsumeSystemEvents(ctx, global, seen[1:]), nil)
	same(t, "consuming none", host.ConsumeSystemEvents(ctx, global, nil), nil)
	same(t, "consuming some", host.ConsumeSystemEvents(ctx, global, seen[2:]), nil)
	got(r.Admin.RemovePlugin(ctx, "other", api.RemoveOptions{})).must(t)
	same(t, "what is left", notesOf(t, host, global), "g")
}

func TestHeartbeatsReachTheHost(t *testing.T) {
	r, ctx, main := newRig(t), t.Context(), api.Target{AgentID: "main"}
	same(t, "with no host", got(r.plugin.RunHeartbeatOnce(ctx, api.Wake{})).must(t), api.HeartbeatResult{Status: "skipped", Reason: "no-host"})
	_ = got(r.plugin.RunHeartbeatOnce(ctx, api.Wake{Target: api.Target{SessionKey: telegramChat}})).mustFail(t, api.CodeForbidden)
	same(t, "an unknown intent", api.CodeOf(r.plugin.RequestHeartbeat(ctx, api.WakeRequest{Intent: "soon"})), api.CodeInvalidInput)
	same(t, "a request", r.plugin.RequestHeartbeat(ctx, api.WakeRequest{Wake: api.Wake{Target: api.Target{AgentID: "Other"}, Reason: "early"}}), nil)

	host, beats := r.host(), make(chan api.Heartbeat, 10)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		same(t, "the host's error", host.ServeHeartbeats(ctx, api.HeartbeatQuery{}, func(_ context.Context, beat api.Heartbeat) (api.HeartbeatResult, error) {
			if beats <- beat; beat.Reason == "break" {
				return api.HeartbeatResult{}, errors.New("broken")
			}
			return api.HeartbeatResult{}, nil
		}), nil)
	})
	first := next(t, beats)
	same(t, "the run", fmt.Sprintln(first.Plugin, first.AgentID, first.Reason, first.Intent), "learner other early immediate\n")
	result := got(r.plugin.RunHeartbeatOnce(ctx, api.Wake{Target: main, Delivery: api.WakeSink{Target: "none"}})).must(t)
	same(t, "it ran, and was timed", result.Status == "ran" && result.DurationMs != nil, true)
	same(t, "its delivery", next(t, beats).Delivery.Target, "none")
	same(t, "a failure", got(r.plugin.RunHeartbeatOnce(ctx, api.Wake{Target: main, Reason: "break"})).must(t).Reason, "broken")
}

func subscribeToEvents(t *testing.T, c *sdk.Client) <-chan api.Event {
	events := follow(t, func(ctx context.Context) iter.Seq2[api.Event, error] { return c.Events(ctx, api.EventQuery{}) })
	same(t, "the first line", next(t, events).Type, api.EventSubscribed)
	return events
}

func TestEventsKeepToLanesAndScopes(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	host, events := r.host(), subscribeToEvents(t, r.plugin)
	scoped, stored := chat("scoped", "hi"), chat("stored", "hi")
	scoped.Scopes, stored.StoreOnly = []string{"private"}, true
	got(host.EndSessions(ctx, []api.Session{scoped, stored, chat("s", "hi"), chat("s", "hi"), chat("s", "hi", "more")})).must(t)
	for revision := 1; revision <= 2; revision++ {
		update := next(t, events).Transcript
		same(t, "the update", fmt.Sprintln(update.SessionID, update.Revision, update.MessageSeq), fmt.Sprintln("s", revision, revision))
	}

	agent := func(id, key string, scopes ...string) api.HostEvent {
		return api.HostEvent{Agent: &api.AgentEvent{RunID: "r", Stream: "tool", SessionID: id, SessionKey: key}, Visibility: api.Visibility{Scopes: scopes}}
	}
	results := got(host.Publish(ctx,
		agent("", telegramChat), agent("", ""), agent("", "agent:a:main", "private"), agent("scoped", "agent:a:main"), api.HostEvent{}, agent("", "agent:a:main"),
		api.HostEvent{Transcript: &api.TranscriptUpdate{SessionID: "s", Message: []byte(`{"text":"x","providerReplay":1}`)}},
	)).must(t)
	same(t, "the empty event", results[4].Error.Code, api.CodeInvalidInput)
	heard := next(t, events).Agent
	same(t, "the event", fmt.Sprintln(heard.Seq, heard.AgentID, string(heard.Data)), "5 a {}\n")
	same(t, "the message", string(next(t, events).Transcript.Message), `{"text":"x"}`)
	_ = got(r.plugin.Publish(ctx, agent("", "main"))).mustFail(t, api.CodeForbidden)

	r.Restart()
	same(t, "after a restart", next(t, events).Type, api.EventMissed)
	r.end("later")
	same(t, "the next session", next(t, events).Transcript.SessionID, "later")
}

func TestASlowSubscriberStallsNobody(t *testing.T) {
	const published = 48
	r, ctx := newRig(t), t.Context()
	slow, stop := iter.Pull2(r.plugin.Events(ctx, api.EventQuery{Type: api.EventAgent}))
	defer stop()
	_, _, _ = slow() // subscribed
	stuck, stopStuck := iter.Pull2(r.plugin.Events(ctx, api.EventQuery{}))
	defer stopStuck()
	_, _, _ = stuck()
	quick := subscribeToEvents(t, r.plugin)
	large := api.HostEvent{Agent: &api.AgentEvent{RunID: "r", Stream: "tool", SessionKey: "main", Data: []byte(`{"a":"` + strings.Repeat("x", api.MaxEventBytes-8) + `"}`)}}
	for seq := range int64(published) {
		same(t, "subscribers", got(r.Admin.Publish(ctx, large)).must(t)[0].Answer.Subscribers, 3)
		same(t, "the quick one's event", next(t, quick).Agent.Seq, seq+1)
	}

	missed := 0
	for accounted := 0; accounted < published; {
		event, err, _ := slow()
		missed, accounted = missed+event.Missed, accounted+max(got(event, err).must(t).Missed, 1)
		if event.Agent != nil {
			same(t, "the slow one's event", int(event.Agent.Seq), accounted)
		}
	}
	same(t, "it missed some", missed > 0, true)
	stopped := make(chan time.Time)
	go func() { r.Stop(); close(stopped) }()
	next(t, stopped)
}
