package transcript

import (
	"fmt"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

const codexLog = `{"timestamp":"2026-01-01T00:00:00Z","type":"session_meta","payload":{"id":"s","source":"cli"}}
{"type":"response_item","payload":{"type":"message","role":"developer","content":[{"type":"input_text","text":"Rules"}]}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"# AGENTS.md instructions for /a"},{"type":"input_text","text":"<new_context>x</new_context>"}]}}
{"type":"turn_context","payload":{"model":"m1","summary":"auto"}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"<image name=[Image #1]>"},{"type":"input_image","image_url":"data:"},{"type":"input_text","text":"</image>"},{"type":"input_text","text":"again"}]}}
{"type":"event_msg","payload":{"type":"user_message","message":"again"}}
{"type":"response_item","payload":{"type":"reasoning","summary":[{"type":"summary_text","text":"Hm"}],"content":null}}
{"type":"event_msg","payload":{"type":"agent_reasoning","text":"Hm"}}
{"type":"response_item","payload":{"type":"function_call","id":"f","call_id":"c","name":"shell","arguments":"{\"cmd\":\"ls\"}"}}
{"type":"response_item","payload":{"type":"function_call","id":"f","call_id":"c","name":"shell","arguments":"{\"cmd\":\"ls\"}"}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"c","output":"a.txt"}}
{"type":"event_msg","payload":{"type":"agent_message","message":"ok"}}
{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"AgentMessage","content":[{"type":"Text","text":"ok"}]}}}
{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"ok<citation>1</citation>"}]}}
{"type":"event_msg","payload":{"type":"agent_message","message":"ok"}}
{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"ok"}]}}
{"type":"event_msg","payload":{"type":"task_complete","last_agent_message":"ok"}}
{"type":"compacted","payload":{"message":"So far","replacement_history":[{"type":"message","role":"user","content":"again"}]}}
{"type":"event_msg","payload":{"type":"hologram"}}
{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"UserMessage","content":[{"type":"text","text":"again"}]}}}
{"type":"event_msg","payload":{"type":"user_message","message":"# Context from my IDE setup:\na.go\n## My request for Codex:\nWhy?\n"}}
{"timestamp":"2026-01-01T00:00:05Z","type":"event_msg","payload":{"type":"turn_aborted"}}
`

func TestCodex(t *testing.T) {
	s, stats := readOne(t, write(t, "a.jsonl", codexLog))
	equal(t, "entries", script(s), []string{
		"system/injected: Rules",
		"user/injected: # AGENTS.md instructions for /a",
		"user/injected: <new_context>x</new_context>",
		"user: [image]\nagain",
		"assistant/thinking: Hm",
		`assistant/toolCall(shell): {"cmd":"ls"}`,
		"tool/toolResult(shell): a.txt",
		"assistant: ok",
		"assistant: ok",
		"system/summary: So far",
		"user: again",
		"user/injected: # Context from my IDE setup:\na.go\n## My request for Codex:",
		"user: Why?",
	})
	equal(t, "model", s.Entries[7].Model, "m1")
	equal(t, "header", s.SessionHeader, api.SessionHeader{SessionID: "s", Outcome: api.OutcomeAborted, EndedAt: 1767225605000})
	equal(t, "stats", stats, Stats{Unknown: 1})
	checkGrowth(t, "a.jsonl", codexLog)
}

func codexLine(second int, kind, payload string) string {
	return fmt.Sprintf(`{"timestamp":"2026-01-01T00:00:%02dZ","type":%q,"payload":{%s}}`+"\n", second, kind, payload)
}

func TestCodexForks(t *testing.T) {
	const fork = "01900000-0005-7000-8000-000000000000"
	for name, starts := range map[string][2]string{
		"by turn id":    {`"turn_id":"01900000-0001-7000-8000-000000000000"`, `"turn_id":"01900000-0009-7000-8000-000000000000"`},
		"by start time": {`"started_at":1767225600`, `"started_at":1767225620`},
		"by the pause":  {`"turn_id":"1"`, `"turn_id":"1"`},
	} {
		text := codexLine(10, "session_meta", `"id":"`+fork+`","forked_from_id":"p"`) +
			codexLine(10, "session_meta", `"id":"p"`) +
			codexLine(10, "event_msg", `"type":"task_started",`+starts[0]) +
			codexLine(10, "event_msg", `"type":"user_message","message":"old"`) +
			codexLine(20, "event_msg", `"type":"task_started",`+starts[1]) +
			codexLine(20, "event_msg", `"type":"user_message","message":"new"`) +
			codexLine(21, "event_msg", `"type":"task_complete","error":{"message":"quota"}`)
		s, _ := readOne(t, write(t, "a.jsonl", text))
		equal(t, name, script(s), []string{"user^: old", "user: new", "assistant/error!: quota"})
		equal(t, name, s.SessionHeader, api.SessionHeader{SessionID: fork, ParentID: "p", Outcome: api.OutcomeAborted, EndedAt: 1767225621000})
	}
}

func TestCodexSubagent(t *testing.T) {
	s, _ := readOne(t, write(t, "a.jsonl",
		codexLine(0, "session_meta", `"id":"c","source":{"subagent":{"thread_spawn":{"parent_thread_id":"p"}}}`)+
			codexLine(0, "event_msg", `"type":"user_message","message":"go"`)))
	equal(t, "header", s.SessionHeader, api.SessionHeader{
		SessionID: "c", ParentID: "p", Kind: api.SessionSubagent, Outcome: api.OutcomeUnknown, EndedAt: 1767225600000,
	})
}

func TestCodexWithoutEnvelopes(t *testing.T) {
	s, stats := readOne(t, write(t, "a.jsonl", `{"id":"s","timestamp":"2025-06-01T00:00:00Z","instructions":null}
{"record_type":"state"}
{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]}
{"type":"local_shell_call","call_id":"c","action":{"command":["ls"]}}
{"type":"message","role":"assistant","content":[{"type":"output_text","text":"hello"}]}`))
	equal(t, "entries", script(s), []string{"user: hi", `assistant/toolCall(local_shell): {"command":["ls"]}`, "assistant: hello"})
	equal(t, "id", s.SessionID, "s")
	equal(t, "stats", stats, Stats{})
}
