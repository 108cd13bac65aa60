package source_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/internal/hosttest"
	"github.com/postlude-dev/postlude/internal/secrets"
	"github.com/postlude-dev/postlude/internal/source"
)

func TestMain(m *testing.M) { hosttest.Main(m) }

func TestAStore(t *testing.T) {
	const chat = "agent:main:telegram:direct:42"
	gw, dir, now := gatewaytest.Start(t), filepath.Join(t.TempDir(), "odd ?#%name/agents/main"), time.Now()
	store, hello := hosttest.NewStore(t, dir), hosttest.Message("user", "hello")
	for _, s := range [][3]string{
		{"main", "agent:main:main"}, {"chat", chat}, {"deleted", "agent:main:slack:group:7"}, {"keyless", ""},
		{"child", "agent:main:subagent:1", chat}, {"grandchild", "agent:main:subagent:2", "agent:main:subagent:3"},
		{"orphan", "agent:main:subagent:3"}, {"errand", "agent:main:subagent:4", "agent:main:main"},
		{"cold-file", "agent:main:hook:a"}, {"cold-blob", "agent:main:hook:b"},
	} {
		store.Begin(s[0], s[1], s[2], now)
		store.Add(s[0], now, hello)
	}
	store.Add("main", now, hosttest.Message("assistant", strings.Repeat("packed ", 200)), hosttest.Reset)
	store.Add("main", now, slices.Repeat([]string{hello}, 600)...)
	store.Exec(`INSERT INTO transcript_events VALUES ('chat', 2, 0, NULL, x'00')`)
	store.Exec(`UPDATE session_windows SET status = 'timeout' WHERE session_id = 'child'`)
	store.Delete("deleted", hosttest.Opening("deleted")+hello, now)
	store.Freeze("cold-file", true, hosttest.Opening("cold-file"), hello)
	store.Freeze("cold-blob", false, hosttest.Opening("cold-blob"), hello)

	report := run(t, gw.Admin, source.Options{}, dir)
	equal(t, "refused", report.Refused, nil)
	equal(t, "new, duplicate, damaged", []int{report.New, report.Duplicate, report.DamagedLines}, []int{10, 1, 1})
	for id, want := range map[string][]any{
		"main": {"", "", 602}, "chat": {"telegram:direct:42", "", 1}, "deleted": {"slack:group:7", "", 1}, "keyless": {"(unknown)", "", 1},
		"child": {"telegram:direct:42", "subagent", 1}, "grandchild": {"(unknown)", "subagent", 1},
		"orphan": {"(unknown)", "subagent", 1}, "errand": {"", "subagent", 1}, "cold-file": {"", "", 1}, "cold-blob": {"", "", 1},
	} {
		info := stored(t, gw, id)
		equal(t, id, []any{info.LaneID, string(info.Kind), info.Entries}, want)
	}
	child := stored(t, gw, "child")
	equal(t, "child", []string{child.ParentID, string(child.Outcome), child.AgentID}, []string{"chat", "aborted", "main"})

	store.Close()
	equal(t, "duplicates with the host stopped", run(t, gw.Admin, source.Options{}, store.Path).Duplicate, 10)
	files, err := os.ReadDir(filepath.Dir(store.Path))
	must(t, err)
	equal(t, "files beside the store, and itself", len(files), 1)
}

func TestADatabaseThatIsNoStore(t *testing.T) {
	folder(t, map[string]string{"in/openclaw-agent.sqlite": strings.Repeat("junk", 100), "in/other.sqlite": "junk"})
	report := run(t, gatewaytest.Start(t).Admin, source.Options{}, "in")
	if len(report.Skipped) != 1 || len(report.Refused) != 1 || !strings.Contains(report.Refused[0].Reason, "cannot read this as an OpenClaw store") {
		t.Errorf("got %+v", report)
	}
}

func TestAnotherHostsLogInsideOpenClawIsPrivate(t *testing.T) {
	folder(t, map[string]string{".openclaw/agents/main/agent/cli/s.jsonl": claudeLog("s", 1)})
	equal(t, "unknown lane", run(t, gatewaytest.Start(t).Admin, source.Options{}, ".").UnknownLane, 1)
}

func TestMaskingIsCountedAndRepeatable(t *testing.T) {
	gw, key := gatewaytest.Start(t), "AKIA"+strings.Repeat("Q7", 8)
	folder(t, map[string]string{
		"small": `{"sessionId": "small", "entries": [{"role": "user", "text": "` + key + `", "note": "` + key + `"}]}`,
		"large": claudeLog("large", 500) + hosttest.Claude{ID: "large"}.Said(key),
	})
	equal(t, "masked", run(t, gw.Admin, source.Options{}, ".").Masked, secrets.Counts{"aws-key-id": 3})
	equal(t, "duplicates", run(t, gw.Admin, source.Options{}, ".").Duplicate, 2)
	equal(t, "revised", run(t, gw.Admin, source.Options{KeepSecrets: true}, ".").Revised, 2)
}

func TestExclusions(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for pattern, covered := range map[string]bool{
		"work": true, "wo*": true, "work/app": true, "**/app/**": true, "*.jsonl": true, "/home/me/work/": true, "~/work": true,
		"wor": false, "/work": false, "me/app": false,
	} {
		exclude, err := source.Exclude([]string{pattern})
		must(t, err)
		equal(t, pattern, exclude.Cover("/home/me/work/app/a.jsonl"), covered)
	}
	if _, err := source.Exclude([]string{"[a"}); err == nil {
		t.Error("a malformed pattern was taken")
	}
}
