package transcript

import (
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

const claudeLog = `{"type":"file-history-snapshot","messageId":"m"}
{"type":"queue-operation","sessionId":"s","content":"Fix it"}
{"type":"user","uuid":"1","sessionId":"s","timestamp":"2026-01-01T00:00:01Z","message":{"content":[{"type":"text","text":"<system-reminder>Be brief</system-reminder>\nFix it"},{"type":"image","source":{"data":"AAAA"}}]}}
{"type":"assistant","uuid":"2","sessionId":"s","timestamp":"2026-01-01T00:00:02Z","message":{"model":"m1","content":[{"type":"thinking","thinking":"Look first"},{"type":"tool_use","id":"t","name":"Read","input":{ "path": "a" }}]}}
{"type":"assistant","uuid":"2","sessionId":"s","message":{"content":"a repeat"}}
{"type":"user","uuid":"3","sessionId":"s","message":{"content":[{"type":"tool_result","tool_use_id":"t","is_error":true,"content":[{"type":"text","text":"gone"}]}]}}
{"type":"attachment","uuid":"4","sessionId":"s","attachment":{"type":"queued_command","commandMode":"prompt","prompt":"Try b"}}
{"type":"attachment","uuid":"5","sessionId":"s","attachment":{"type":"queued_command","commandMode":"task-notification","prompt":"Job done"}}
{"type":"user","uuid":"6","sessionId":"s","mess
{"type":"hologram","sessionId":"s"}
{"type":"user","uuid":"7","sessionId":"s","isCompactSummary":true,"message":{"content":"So far"}}
{"type":"user","uuid":"8","sessionId":"s","isMeta":true,"message":{"content":"A skill's text"}}
{"type":"user","uuid":"9","sessionId":"s","origin":{"kind":"peer"},"message":{"content":"From a teammate"}}
{"type":"user","uuid":"10","sessionId":"s","isSidechain":true,"message":{"content":"An inline subagent's task"}}
{"type":"assistant","uuid":"11","sessionId":"s","isApiErrorMessage":true,"message":{"model":"<synthetic>","content":"Overloaded"}}
{"type":"assistant","uuid":"12","sessionId":"s","message":{"model":"<synthetic>","content":"No response requested."}}
{"type":"assistant","uuid":"13","sessionId":"s","timestamp":"2026-01-01T00:00:09Z","message":{"stop_reason":"end_turn","content":[{"type":"text","text":"Fixed \ud83d"}]}}
`

func TestClaudeCode(t *testing.T) {
	s, stats := readOne(t, write(t, "a.jsonl", claudeLog))
	equal(t, "entries", script(s), []string{
		"user/injected: <system-reminder>Be brief</system-reminder>",
		"user: Fix it\n[image]",
		"assistant/thinking: Look first",
		`assistant/toolCall(Read): {"path":"a"}`,
		"tool/toolResult(Read)!: gone",
		"user: Try b",
		"user/injected: Job done",
		"user/summary: So far",
		"user/injected: A skill's text",
		"user/injected: From a teammate",
		"user/injected: An inline subagent's task",
		"assistant/error!: Overloaded",
		"assistant/injected: No response requested.",
		"assistant: Fixed \ufffd",
	})
	equal(t, "call", s.Entries[3], api.Entry{
		Seq: 4, Role: api.RoleAssistant, Kind: api.KindToolCall, Text: `{"path":"a"}`,
		Timestamp: 1767225602000, Tool: "Read", ToolCallID: "t", Model: "m1",
	})
	equal(t, "header", s.SessionHeader, api.SessionHeader{SessionID: "s", Outcome: api.OutcomeCompleted, EndedAt: 1767225609000})
	equal(t, "stats", stats, Stats{Damaged: 1, Unknown: 1})
	checkGrowth(t, "a.jsonl", claudeLog)
}

func TestClaudeCodeLineage(t *testing.T) {
	const newID = "11111111-2222-4333-8444-555555555555"
	turn := func(members, text string) string {
		return `{"type":"user",` + members + `,"message":{"content":"` + text + `"}}` + "\n"
	}
	for name, c := range map[string]struct {
		file, text string
		header     api.SessionHeader
		entries    []string
	}{
		"subagent": {
			"x.jsonl", turn(`"sessionId":"p","isSidechain":true,"agentId":"a1"`, "go"),
			api.SessionHeader{SessionID: "p:agent-a1", ParentID: "p", Kind: api.SessionSubagent}, []string{"user: go"},
		},
		"subagent known by its file": {
			"agent-a2.jsonl", turn(`"sessionId":"p","isSidechain":true`, "go"),
			api.SessionHeader{SessionID: "p:agent-a2", ParentID: "p", Kind: api.SessionSubagent}, []string{"user: go"},
		},
		"fork": {
			"x.jsonl", turn(`"sessionId":"f","forkedFrom":{"sessionId":"p"}`, "old") + turn(`"sessionId":"f"`, "new"),
			api.SessionHeader{SessionID: "f", ParentID: "p"}, []string{"user^: old", "user: new"},
		},
		"resumed under a new id": {
			newID + ".jsonl", turn(`"sessionId":"p"`, "old") + turn(`"sessionId":"`+newID+`"`, "new"),
			api.SessionHeader{SessionID: newID, ParentID: "p"}, []string{"user^: old", "user: new"},
		},
		"merely renamed": {
			newID + ".jsonl", turn(`"sessionId":"p"`, "old"),
			api.SessionHeader{SessionID: "p"}, []string{"user: old"},
		},
	} {
		s, _ := readOne(t, write(t, c.file, c.text))
		c.header.Outcome = api.OutcomeUnknown
		equal(t, name, s.SessionHeader, c.header)
		equal(t, name, script(s), c.entries)
	}
}

func TestSplitClaude(t *testing.T) {
	const reminder = "<system-reminder>x</system-reminder>"
	const local = "<command-name>/model</command-name>\n<command-args>opus</command-args>"
	const prompt = "<command-message>plan</command-message>\n<command-args>a cache</command-args>"
	for text, want := range map[string][]string{
		"a\n" + reminder + "\nb": {"user: a", "user/injected: " + reminder, "user: b"},
		"a" + reminder:           {"user: a", "user/injected: " + reminder},
		reminder + reminder:      {"user/injected: " + reminder, "user/injected: " + reminder},
		local:                    {"user/injected: " + local},
		prompt:                   {"user/injected: " + prompt, "user: a cache"},

		"What is <system-reminder>? " + reminder: {"user: What is <system-reminder>?", "user/injected: " + reminder},
	} {
		equal(t, text, splitScript(splitClaude, text), want)
	}
	for _, text := range []string{
		"  indented\n", "Why is " + reminder + " here?", "See:\n```\n" + reminder + "\n```", "<div>mine</div>", "a <",
		strings.Repeat("<system-reminder>\n", 200_000),
	} {
		equal(t, "a person's own text", splitScript(splitClaude, text), []string{"user: " + text})
	}
}
