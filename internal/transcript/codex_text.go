package transcript

import (
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

var codexTags = setOf(`environment_context user_instructions user_shell_command user_action
	turn_aborted subagent_notification skill`)

const codexRequestHeading = "## My request for Codex:"

// splitCodex splits what Codex says that the user sent.
func splitCodex(b *builder, text string) {
	switch {
	case hasAnyPrefix(text, "# AGENTS.md instructions", "Warning: apply_patch was requested via"):
		b.add(api.RoleUser, api.KindInjected, text)
	case hasAnyPrefix(text, "Another language model started to solve this problem"):
		b.add(api.RoleUser, api.KindSummary, text)
	case text == "<image>" || text == "</image>" || strings.HasPrefix(text, "<image name=") && strings.Index(text, ">") == len(text)-1:
		// These stand around an image, which has its placeholder.
	case strings.HasPrefix(strings.TrimSpace(text), "# ") && strings.Contains(text, codexRequestHeading):
		// An editor puts its open files and selection first.
		context, request, _ := strings.Cut(text, codexRequestHeading)
		b.add(api.RoleUser, api.KindInjected, context+codexRequestHeading)
		splitTags(b, strings.TrimSpace(request), codexTags)
	default:
		splitTags(b, text, codexTags)
	}
}

// splitCodexItem splits what the model was sent as the user's. New versions
// bring new tags, so any block that is one snake_case element is injected. If
// a person did write it, its event still brings it into the conversation.
func splitCodexItem(b *builder, text string) {
	if tag := openingTag(text); strings.Contains(tag, "_") && strings.HasSuffix(strings.TrimSpace(text), "</"+tag+">") {
		b.add(api.RoleUser, api.KindInjected, text)
		return
	}
	splitCodex(b, text)
}

// utterances are the last things said in a turn. Codex writes each up to three
// times, in no fixed order: as a response item, as an event and as a completed
// item. Whichever comes first is kept, so any of them may be missing.
type utterances []utterance

type utterance struct {
	role     api.Role
	opening  string
	channels []string // the kinds of record that have had it
}

const (
	maxUtterances = 16
	// Copies differ at their ends, where citations and plans are left out.
	openingBytes = 64
)

// dropEcho removes the current record's speech if another channel had it.
func (u *utterances) dropEcho(b *builder, channel string) {
	isSpeech := func(e api.Entry) bool { return e.Kind == "" }
	first := slices.IndexFunc(b.entries, func(e api.Entry) bool { return isSpeech(e) && e.Text != imagePlaceholder })
	if first < 0 {
		first = slices.IndexFunc(b.entries, isSpeech)
	}
	if first < 0 {
		return
	}
	role, text := b.entries[first].Role, strings.TrimSpace(b.entries[first].Text)
	opening := strings.Clone(text[:min(len(text), openingBytes)])
	for i, earlier := range *u {
		if earlier.role == role && !slices.Contains(earlier.channels, channel) &&
			(strings.HasPrefix(opening, earlier.opening) || strings.HasPrefix(earlier.opening, opening)) {
			(*u)[i].channels = append(earlier.channels, channel)
			b.entries = slices.DeleteFunc(b.entries, isSpeech)
			return
		}
	}
	*u = append((*u)[max(0, len(*u)-maxUtterances):], utterance{role, opening, []string{channel}})
}
