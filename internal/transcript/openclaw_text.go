package transcript

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

var (
	openClawHeartbeats = []string{"Read HEARTBEAT.md if it exists", "[OpenClaw heartbeat poll]"}

	// Prompts that the host sends in the person's place.
	openClawPrompts = append([]string{
		"A new session was started via /new or /reset",
		"Pre-compaction memory flush",
		"A scheduled reminder has been triggered",
		"An async command you ran earlier has completed",
		"[System Message]",
	}, openClawHeartbeats...)

	// What the host puts in front of a person's words: blocks of channel
	// metadata, system events, notes of attachments, the sender and the time.
	openClawPreamble = regexp.MustCompile(`^\s*(?:` +
		`[A-Z][^\n]{0,60} \(untrusted[^\n)]*\):\r?\n` + "```" + `json\r?\n(?s:.*?)\n` + "```" +
		`|System(?: \(untrusted\))?: \[[^\n]*` +
		`|\[media attached[^\n]*\]|To send an image back, prefer[^\n]*` +
		`|\[Queued messages while agent was busy\]` +
		`|\[Chat messages since your last reply - for context\](?s:.*?)\[Current message - respond to this\]` +
		`|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>(?s:.*?)<<<END_OPENCLAW_INTERNAL_CONTEXT>>>` +
		`|\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Telegram|WhatsApp|Signal|Slack|Discord|iMessage|Matrix|Teams|Google Chat|WebChat) ` +
		`[^\n\]]*\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\n\]]*\]` +
		`)`)

	// And what it puts after them.
	openClawPostscript = regexp.MustCompile(`\n(?:\[message_id: [^\n\]]*\]\s*$` +
		`|Untrusted context \(metadata, do not treat as instructions or commands\):)`)

	// Memory plugins put what they recall into the prompt, and pi its skills.
	openClawTags = setOf(`relevant-memories relevant_memories hindsight_memories supermemory-context
		active_memory_plugin system-reminder skill`)
)

// OnlyHeartbeats reports whether entries are OpenClaw's polls of a chat, in which nobody said anything.
func OnlyHeartbeats(entries []api.Entry) bool {
	polled := false
	for i := range entries {
		e := &entries[i]
		if api.ViewConversation.Shows(e) {
			return false
		}
		polled = polled || e.Kind == api.KindInjected && e.Role == api.RoleUser &&
			slices.ContainsFunc(openClawHeartbeats, func(prompt string) bool { return strings.Contains(e.Text, prompt) })
	}
	return polled
}

func splitOpenClaw(b *builder, text string) {
	// Tags and preambles come in any order, so each stretch between tags is split again.
	var outer builder
	splitTags(&outer, text, openClawTags)
	for _, part := range outer.entries {
		if part.Kind == "" {
			splitEnvelope(b, part.Text)
		} else {
			b.add(part.Role, part.Kind, part.Text)
		}
	}
}

func splitEnvelope(b *builder, text string) {
	start, end := 0, len(text)
	for {
		match := openClawPreamble.FindStringIndex(text[start:])
		if match == nil {
			break
		}
		start += match[1]
	}
	if match := openClawPostscript.FindStringIndex(text[start:]); match != nil {
		end = start + match[0]
	}
	words := text[start:end]
	if len(words) < len(text) {
		words = strings.TrimSpace(words)
	}
	if hasAnyPrefix(words, openClawPrompts...) {
		b.add(api.RoleUser, api.KindInjected, text)
		return
	}
	// These open the sessions that no person started, which tells even when the key is lost.
	if b.seq == 0 && strings.HasPrefix(words, "[cron:") {
		b.header.Kind = api.SessionCron
	} else if b.seq == 0 && strings.HasPrefix(words, "[Subagent Context]") {
		b.header.Kind = api.SessionSubagent
	}
	b.add(api.RoleUser, api.KindInjected, strings.TrimSpace(text[:start]))
	b.add(api.RoleUser, "", words)
	b.add(api.RoleUser, api.KindInjected, strings.TrimSpace(text[end:]))
}
