package transcript

import (
	"path/filepath"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

const openClawLog = `{"type":"session","id":"s","timestamp":"2026-01-01T00:00:05Z","parentSession":"C:\\a\\p.jsonl"}
{"type":"message","id":"0","timestamp":"2026-01-01T00:00:01Z","message":{"role":"user","content":"Before the fork"}}
{"type":"message","id":"1","message":{"role":"assistant","model":"delivery-mirror","content":"New session"}}
{"type":"model_change","id":"2","modelId":"m"}
{"type":"custom_message","id":"3","content":"Context"}
{"type":"message","id":"4","message":{"role":"user","content":[{"type":"text","text":"Look"},{"type":"image","data":"AAAA"}]}}
{"type":"message","id":"4","message":{"role":"user","content":"a repeat"}}
{"type":"message","id":"5","message":{"role":"assistant","content":[{"type":"toolCall","id":"c","name":"see","arguments":{"n":1}}]}}
{"type":"message","id":"6","message":{"role":"toolResult","toolCallId":"c","content":"blurred","isError":true}}
{"type":"compaction","id":"7","summary":"So far"}
{"type":"message","id":"8","message":{"role":"user","content":"Read HEARTBEAT.md if it exists."}}
{"type":"message","id":"9","message":{"role":"assistant","content":"HEARTBEAT_OK","stopReason":"stop"}}
{"type":"hologram","id":"10"}
{"type":"message","id":"11","message":{"role":"assistant","content":[],"stopReason":"error","errorMessage":"quota","timestamp":1767225609000}}
`

func TestOpenClaw(t *testing.T) {
	want := []string{
		"user^: Before the fork",
		"assistant/injected: New session",
		"system/injected: Context",
		"user: Look\n[image]",
		`assistant/toolCall(see): {"n":1}`,
		"tool/toolResult(see)!: blurred",
		"system/summary: So far",
		"user/injected: Read HEARTBEAT.md if it exists.",
		"assistant/injected: HEARTBEAT_OK",
		"assistant/error!: quota",
	}
	s, stats := readOne(t, write(t, "a.jsonl", openClawLog))
	equal(t, "entries", script(s), want)
	equal(t, "header", s.SessionHeader, api.SessionHeader{
		SessionID: "s", ParentID: "p", LaneID: new(lanes.Unknown), Outcome: api.OutcomeAborted, EndedAt: 1767225609000,
	})
	equal(t, "stats", stats, Stats{Unknown: 1})
	checkGrowth(t, "a.jsonl", openClawLog)
}

func TestLanes(t *testing.T) {
	const v4, v7 = "11111111-2222-4333-8444-555555555555", "11111111-2222-7333-8444-555555555555"
	const index = "\ufeff" + `{"version":3,
		"agent:ops:main":{"sessionId":"shared"}, "agent:ops:telegram:direct:42":{"sessionId":"shared"},
		"agent:ops:subagent:1":{"sessionId":"child","spawnedBy":"agent:ops:main"},
		"agent:ops:cron:nightly":{"sessionId":"other","sessionFile":"/elsewhere/named.jsonl"}}`
	unknown := api.SessionHeader{LaneID: new(lanes.Unknown)}
	for name, c := range map[string]struct {
		path, id, index string
		want            api.SessionHeader
	}{
		"two keys":        {"a.jsonl", "shared", index, api.SessionHeader{AgentID: "ops", SessionKey: "agent:ops:telegram:direct:42"}},
		"subagent":        {"a.jsonl", "child", index, api.SessionHeader{AgentID: "ops", SessionKey: "agent:ops:subagent:1", Kind: api.SessionSubagent, ParentID: "shared"}},
		"by file name":    {"named.jsonl.reset.2026-02-15T21-48-00Z", "x", index, api.SessionHeader{AgentID: "ops", SessionKey: "agent:ops:cron:nightly", Kind: api.SessionCron}},
		"not in index":    {"a.jsonl", "x", index, unknown},
		"damaged index":   {"a.jsonl", "shared", index[:40], unknown},
		"agent's folder":  {"agents/ops/sessions/2026-01-01T00-00-00-000Z_x.jsonl", v7, "", api.SessionHeader{AgentID: "ops", LaneID: unknown.LaneID}},
		"stray archive":   {"x.jsonl.deleted.2026-02-15T21-48-00.000Z", "x", "", unknown},
		"stray file":      {"chat.jsonl", v4, "", unknown},
		"pi":              {"chat.jsonl", v7, "", api.SessionHeader{}},
		"pi, older":       {"2026-01-01T00-00-00-000Z_" + v4 + ".jsonl", v4, "", api.SessionHeader{}},
		"pi, on OpenClaw": {"--code-openclaw--/2026-01-01T00-00-00-000Z_x.jsonl", v7, "", api.SessionHeader{}},
	} {
		path := write(t, c.path, `{"type":"session","version":3,"id":"`+c.id+`"}
{"type":"message","id":"1","message":{"role":"user","content":"hi"}}`)
		if c.index != "" {
			writeAt(t, filepath.Join(filepath.Dir(path), indexName), c.index)
		}
		s, _ := readOne(t, path)
		c.want.SessionID, c.want.Outcome = c.id, api.OutcomeUnknown
		equal(t, name, s.SessionHeader, c.want)
	}
}

func TestSplitOpenClaw(t *testing.T) {
	const info = "Conversation info (untrusted metadata):\n```json\n{\n}\n```\n\nSender (untrusted metadata):\n```json\n{}\n```"
	const sender = "[Telegram id:42 +2m 2026-02-01 09:30 UTC]"
	const recalled = "<relevant-memories>tea</relevant-memories>"
	const event = "System: [2026-02-01 09:30:00 UTC] Exec completed"
	for text, want := range map[string][]string{
		info + "\n\nhi":                   {"user/injected: " + info, "user: hi"},
		sender + " hi\n[message_id: 7]":   {"user/injected: " + sender, "user: hi", "user/injected: [message_id: 7]"},
		recalled + "\n" + info + "\n\nhi": {"user/injected: " + recalled, "user/injected: " + info, "user: hi"},
		event + "\n\nhi":                  {"user/injected: " + event, "user: hi"},
		"[draft 2026-02-01 09:30] mine":   {"user: [draft 2026-02-01 09:30] mine"},
		"System: is it down?":             {"user: System: is it down?"},
	} {
		equal(t, text, splitScript(splitOpenClaw, text), want)
	}
}

func TestSidecar(t *testing.T) {
	for name, want := range map[string]string{
		"sessions.json": "a session index", "a.trajectory.jsonl": "a trajectory", "a.trajectory-path.json": "a trajectory",
		"a.checkpoint.1-2.jsonl": "a checkpoint", "a.jsonl.bak.17": "a backup", "a.jsonl.tmp": "a temporary file",
		"a.jsonl": "", "a.bakery.jsonl": "", "a.jsonl.reset.2026-02-15T21-48-00.000Z.zst": "",
	} {
		equal(t, name, Sidecar(name), want)
	}
}
