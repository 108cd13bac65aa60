package transcript

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

const samples = "../../../shared/samples"

func TestSamples(t *testing.T) {
	if _, err := os.Stat(samples); err != nil {
		t.Skip("no samples beside the repository")
	}
	const completed, aborted, unknown = api.OutcomeCompleted, api.OutcomeAborted, api.OutcomeUnknown
	type facts struct {
		Speakers string // of the conversation: u for the user, a for the assistant
		Calls    int
		Outcome  api.Outcome
		Hidden   bool // in the unknown lane
		Stats    Stats
	}
	owners := map[string]string{}
	for name, want := range map[string]facts{
		"anthropic/thinking-tools.json":      {Speakers: "u", Calls: 1},
		"anthropic/tools.json":               {Speakers: "u", Calls: 2},
		"claude-code/api-error.jsonl":        {Speakers: "uu", Outcome: aborted},
		"claude-code/coding-session.jsonl":   {Speakers: "uaaaaaaaaaa", Calls: 13, Outcome: aborted},
		"claude-code/compaction.jsonl":       {Speakers: "uaua", Outcome: completed},
		"claude-code/interrupted.jsonl":      {Speakers: "ua", Outcome: aborted},
		"claude-code/record-catalogue.jsonl": {Speakers: "uaaaau", Calls: 2, Outcome: unknown},
		"claude-code/resume.jsonl":           {Speakers: "uaua", Outcome: completed},
		"claude-code/rewind.jsonl":           {Speakers: "uauaua", Outcome: completed},
		"claude-code/subagent-child.jsonl":   {Speakers: "uaa", Calls: 1, Outcome: completed},
		"claude-code/subagent-parent.jsonl":  {Speakers: "ua", Calls: 3, Outcome: completed},
		"codex/compaction.jsonl":             {Speakers: "ua", Outcome: completed},
		"codex/record-catalogue.jsonl":       {Speakers: "uauuaa", Calls: 8, Outcome: unknown},
		"codex/resume.jsonl":                 {Speakers: "uaua", Outcome: completed},
		"codex/rewind-fork.jsonl":            {Speakers: "uauaua", Outcome: completed},
		"openai/mini-swe-agent.json":         {Speakers: "uaua"},
		"openai/swe-agent-tool-calls.json":   {Speakers: "uaaaaaaaaaaa", Calls: 11},
		"openclaw/cleanup.jsonl":             {Speakers: "ua", Calls: 1, Outcome: unknown, Hidden: true, Stats: Stats{Damaged: 1}},
		"openclaw/schema-drift.jsonl":        {Speakers: "ua", Calls: 1, Outcome: unknown, Hidden: true, Stats: Stats{Unknown: 1}},
		"openclaw/telegram-direct.jsonl":     {Speakers: "auauauaua", Calls: 3, Outcome: completed, Hidden: true, Stats: Stats{Damaged: 1}},
		"openclaw/tools-and-custom.jsonl":    {Speakers: "uaa", Calls: 2, Outcome: unknown, Hidden: true},
		"pi/aborted.jsonl":                   {Speakers: "uua", Outcome: completed},
		"pi/compaction.jsonl":                {Speakers: "uaua", Outcome: completed},
		"pi/error.jsonl":                     {Speakers: "u", Outcome: aborted},
		"pi/resume.jsonl":                    {Speakers: "uaua", Outcome: completed},
		"pi/rewind.jsonl":                    {Speakers: "uauaua", Outcome: completed},

		"openclaw/agents/main/sessions/a1b2c3d4-e5f6-4a7b-8c9d-0e1f2a3b4c5d.jsonl": {Speakers: "ua", Outcome: completed},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(samples, name)
			s, stats := readOne(t, path)
			got := facts{Outcome: s.Outcome, Hidden: s.LaneID != nil, Stats: stats}
			for _, e := range s.Entries {
				if api.ViewConversation.Shows(&e) {
					got.Speakers += string(e.Role[:1])
				} else if e.Kind == api.KindToolCall {
					got.Calls++
				}
			}
			equal(t, "facts", got, want)
			equal(t, "other file with this id", owners[s.SessionID], "")
			owners[s.SessionID] = name
			if strings.HasSuffix(name, ".jsonl") {
				text, err := os.ReadFile(path)
				if err != nil {
					t.Fatal(err)
				}
				checkGrowth(t, filepath.Base(name), string(text))
			}
		})
	}
	for name, want := range map[string]int{"fastchat-dummy.json": 500, "glaive-toolcall.json": 3} {
		sessions, stats := readAll(t, filepath.Join(samples, "sharegpt", name))
		ids := set{}
		for _, s := range sessions {
			ids[s.SessionID] = true
		}
		equal(t, name, len(ids), want)
		equal(t, name, stats, Stats{})
	}
}
