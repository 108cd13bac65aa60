package config

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

func TestConsumers(t *testing.T) {
	nightly := Consumer{
		ID: "my-learner:lesson-capture/nightly", Plugin: "my-learner", EffectKind: "lesson-capture", SubCursor: "nightly",
		Scopes: []string{"session:read"}, Lanes: []string{"telegram:dm:*"}, Kinds: []api.SessionKind{api.SessionCron},
		Enabled: true, Ordered: true, Limits: api.Limits{MaxConcurrent: 16, LeaseMs: 60_000},
	}
	realtime := nightly
	realtime.ID, realtime.SubCursor = "my-learner:lesson-capture/realtime", "realtime"
	want := []Consumer{
		nightly,
		realtime,
		{ID: "my-learner:session.end", Plugin: "my-learner", EffectKind: "session.end", Lanes: []string{lanes.Main}},
		{ID: "my-learner:idle", Plugin: "my-learner", EffectKind: "idle", Lanes: []string{}, Enabled: true},
	}
	got := must(parse(learner)).Consumers()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	var stored []Consumer
	check(json.Unmarshal(must(json.Marshal(got)), &stored))
	if diff := cmp.Diff(want, stored); diff != "" {
		t.Errorf("once stored: %s", diff)
	}
}

func TestAllows(t *testing.T) {
	consumers := must(parse(learner)).Consumers()
	telegram, disabled, idle := &consumers[0], &consumers[2], &consumers[3]
	for i, c := range []struct {
		consumer *Consumer
		lane     string
		scopes   []string
		kind     api.SessionKind
		refusal  string
	}{
		{telegram, "telegram:direct:42", nil, "", ""},
		{telegram, "telegram:direct:42", []string{"session:read"}, api.SessionCron, ""},
		{telegram, "telegram:direct:42", []string{"session:read", "hr"}, "", `scope "hr", which consumeScopes`},
		{telegram, "telegram:direct:42", nil, api.SessionSubagent, `kind "subagent", which consumeKinds`},
		{telegram, "telegram:group:42", nil, "", `lane "telegram:group:42", which consumeLanes`},
		{telegram, lanes.Unknown, nil, "", `only "*"`},
		{disabled, lanes.Main, nil, "", ""},
		{disabled, lanes.Main, []string{""}, "", "consumeScopes"},
		{disabled, "telegram:direct:42", nil, "", "consumeLanes"},
		{idle, lanes.Main, nil, "", "main lane"},
	} {
		var allowed bool
		if n := testing.AllocsPerRun(10, func() { allowed = c.consumer.Allows(c.lane, c.scopes, c.kind) }); n != 0 {
			t.Errorf("case %d: %v allocations", i, n)
		}
		refusal := c.consumer.Refusal(c.lane, c.scopes, c.kind)
		if allowed != (c.refusal == "") || allowed != (refusal == "") || !strings.Contains(refusal, c.refusal) {
			t.Errorf("case %d: allowed is %v with refusal %q, want %q", i, allowed, refusal, c.refusal)
		}
	}
}

func BenchmarkAllows(b *testing.B) {
	consumer, scopes := must(parse(learner)).Consumers()[0], []string{"session:read"}
	b.ReportAllocs()
	for b.Loop() {
		consumer.Allows("telegram:direct:42", scopes, "")
	}
}
