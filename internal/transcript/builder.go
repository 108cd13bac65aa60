package transcript

import (
	"cmp"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// builder makes one session's entries, a record at a time. It holds what all
// formats share: numbering, repeats, tool names and the joining of text.
type builder struct {
	header api.SessionHeader
	origin Origin
	stats  Stats

	// Every entry of the current record gets these.
	timestamp int64
	model     string
	inherited bool

	entries []api.Entry // of the current record
	seq     int
	seen    map[uint64]struct{}
	tools   map[string]string // names, by the id of a call that awaits its result
}

// at sets the time of the current record, which the session lasted until.
func (b *builder) at(timestamp loose) {
	b.timestamp = timestamp.millis()
	b.origin.StartedAt = cmp.Or(b.origin.StartedAt, b.timestamp)
	b.header.EndedAt = max(b.header.EndedAt, b.timestamp)
}

// repeats reports whether a record with this id came before.
func (b *builder) repeats(id loose) bool {
	if id == "" {
		return false
	}
	if b.seen == nil {
		b.seen = map[uint64]struct{}{}
	}
	before := len(b.seen)
	b.seen[xxhash.Sum64String(string(id))] = struct{}{}
	return len(b.seen) == before
}

// add appends text of any kind, unless it is blank.
func (b *builder) add(role api.Role, kind api.EntryKind, text string) {
	if strings.TrimSpace(text) != "" {
		b.push(api.Entry{Role: role, Kind: kind, Text: text, IsError: kind == api.KindError})
	}
}

func (b *builder) toolCall(id, name, arguments loose) {
	if b.tools == nil {
		b.tools = map[string]string{}
	}
	b.tools[string(id)] = string(name)
	b.push(api.Entry{Role: api.RoleAssistant, Kind: api.KindToolCall, Text: string(arguments), Tool: string(name), ToolCallID: string(id)})
}

func (b *builder) toolResult(id, name loose, text string, failed bool) {
	tool := cmp.Or(string(name), b.tools[string(id)])
	delete(b.tools, string(id))
	b.push(api.Entry{Role: api.RoleTool, Kind: api.KindToolResult, Text: text, Tool: tool, ToolCallID: string(id), IsError: failed})
}

func (b *builder) push(e api.Entry) {
	e.Timestamp, e.Inherited = b.timestamp, b.inherited
	if e.Role == api.RoleAssistant {
		e.Model = b.model
	}
	b.entries = append(b.entries, e)
}

// mark gives a kind to the plain speech of the current record.
func (b *builder) mark(kind api.EntryKind) {
	for i := range b.entries {
		if e := &b.entries[i]; e.Kind == "" {
			e.Kind, e.IsError = kind, kind == api.KindError
		}
	}
}

// follow takes the outcome from the current record: a session is complete when
// the assistant had the last word. A format that knows better says so afterwards.
func (b *builder) follow() {
	for _, e := range b.entries {
		switch {
		case e.Kind == api.KindError:
			b.header.Outcome = api.OutcomeAborted
		case e.Kind == "" && e.Role == api.RoleAssistant:
			b.header.Outcome = api.OutcomeCompleted
		case e.Kind != api.KindInjected && e.Kind != api.KindSummary:
			b.header.Outcome = api.OutcomeUnknown
		}
	}
}

// flush ends the current record and returns its entries, valid until the next.
// Blocks of speech that follow each other become one entry.
func (b *builder) flush() []api.Entry {
	done := b.entries[:0]
	for rest := b.entries; len(rest) > 0; {
		e, run := rest[0], 1
		for run < len(rest) && e.Kind == "" && rest[run].Kind == "" && rest[run].Role == e.Role {
			run++
		}
		if run > 1 {
			e.Text = joinTexts(rest[:run])
		}
		rest = rest[run:]
		if oversized(&e) {
			b.stats.Damaged++
			continue
		}
		b.seq++
		e.Seq = b.seq
		done = append(done, e)
	}
	b.entries = b.entries[:0]
	return done
}

func joinTexts(entries []api.Entry) string {
	texts := make([]string, len(entries))
	for i := range entries {
		texts[i] = entries[i].Text
	}
	return strings.Join(texts, "\n")
}

// oversized reports whether the gateway would refuse the entry, and with it the
// session. Escaping makes text up to six times as long.
func oversized(e *api.Entry) bool {
	if len(e.Text) < api.MaxEntryBytes/8 {
		return false
	}
	rest := *e
	rest.Text, rest.Seq = "", api.MaxEntries
	quoted, _ := json.Marshal(&rest, api.Lenient)
	size := len(quoted)
	// Piece by piece, to hold no copy. A character cut in two counts a little more.
	for i := 0; i < len(e.Text); i += bufferBytes {
		quoted, _ = jsontext.AppendQuote(quoted[:0], e.Text[i:min(i+bufferBytes, len(e.Text))])
		size += len(quoted)
	}
	return size > api.MaxEntryBytes
}
