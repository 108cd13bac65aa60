package dispatch

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

var (
	roles = []api.Role{api.RoleUser, api.RoleAssistant, api.RoleTool, api.RoleSystem}
	kinds = []api.EntryKind{"", api.KindThinking, api.KindToolCall, api.KindToolResult, api.KindInjected, api.KindSummary, api.KindError}
)

// incoming is an entry on its way to the store. A text that will be stored as JSON stays that.
type incoming struct {
	api.Entry
	Text text `json:"text"`
}

type text struct {
	room   int // see recorder.room
	given  bool
	plain  string // if it fits the room
	quoted []byte // if it does not
	hash   uint64 // of what it says
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *text) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		t.take([]byte(`""`))
		return json.UnmarshalDecode(decoder, new(string)) // it takes null, and words the error for the rest
	}
	quoted, err := decoder.ReadValue()
	if err == nil {
		t.take(quoted)
	}
	return err
}

// take copies a JSON string. One with broken Unicode, or escapes that it may
// not need, is spelled afresh, so that the same text is always stored the same.
func (t *text) take(quoted []byte) {
	plain, mended := jsontext.AppendUnquote(t.quoted[:0], quoted)
	t.given, t.hash = true, xxhash.Sum64(plain)
	if len(plain) <= t.room {
		t.plain, t.quoted = string(plain), plain[:0]
	} else if mended != nil || needlesslyEscaped(quoted) {
		t.quoted, _ = jsontext.AppendQuote(make([]byte, 0, len(quoted)), plain) // it is valid by now
	} else {
		t.quoted = append(plain[:0], quoted...)
	}
}

// needlesslyEscaped may err towards true.
func needlesslyEscaped(quoted []byte) bool {
	for {
		at := bytes.IndexByte(quoted, '\\')
		if at < 0 || quoted[at+1] == 'u' || quoted[at+1] == '/' {
			return at >= 0
		}
		quoted = quoted[at+2:]
	}
}

// read decodes the entry that has a seq, and checks it.
func (e *incoming) read(decoder *jsontext.Decoder, seq, room int) error {
	*e = incoming{Text: text{room: room, quoted: e.Text.quoted[:0]}}
	if err := json.UnmarshalDecode(decoder, e); err != nil {
		return err
	}
	if e.Entry.Text = e.Text.plain; len(e.Extra) > 0 {
		if err := e.Extra.Format(api.Lenient); err != nil {
			return err
		}
	}
	return e.check(seq)
}

// unpack is read for a packed entry. One that JSON might mend or refuse takes that way.
func (e *incoming) unpack(packed []byte, seq, room int) error {
	*e = incoming{}
	entry := &e.Entry
	if err := pack.Decode(packed, entry); err != nil {
		return err
	}
	if len(entry.Extra) == 0 && utf8.ValidString(entry.Text) && utf8.ValidString(entry.Tool) && utf8.ValidString(entry.ToolCallID) && utf8.ValidString(entry.Model) {
		e.Text = text{given: true, hash: xxhash.Sum64String(entry.Text)}
		return e.check(seq)
	}
	encoded, err := json.Marshal(entry, api.Lenient)
	if err != nil {
		return api.Invalidf("entry %d cannot be written as JSON: %v", seq, err)
	}
	return e.read(jsontext.NewDecoder(bytes.NewBuffer(encoded), api.Lenient), seq, room)
}

func (e *incoming) check(seq int) error {
	switch {
	case !e.Text.given && e.Kind == "" && e.Role != api.RoleTool:
		return api.Invalidf("entry %d has no text: each entry is {role, text}; `gateway import` converts other formats", seq)
	case seq > api.MaxEntries:
		return api.Errorf(api.CodeTooLarge, "the session has more than %d entries, which is the limit", api.MaxEntries)
	case !slices.Contains(roles, e.Role):
		return api.Invalidf("entry %d: role %.40q is unknown: use user, assistant, tool or system", seq, e.Role)
	case !slices.Contains(kinds, e.Kind):
		return api.Invalidf("entry %d: kind %.40q is unknown: leave it out, or use one of %s", seq, e.Kind, kinds[1:])
	case e.Seq != 0 && e.Seq != seq:
		return api.Invalidf("entry %d: seq is %d: send the whole session in order, counting from 1, or leave seq out", seq, e.Seq)
	case !e.Text.given:
		e.Text.take([]byte(`""`))
	}
	e.Seq = seq
	return nil
}

// hash decides whether two entries are the same. Its results are stored, so
// it rests on the fields themselves and not on how a library spells them.
func (e *incoming) hash() (uint64, error) {
	var extra jsontext.Value
	if len(e.Extra) > 0 {
		extra = e.Extra.Clone()
		if err := extra.Canonicalize(api.Lenient, jsontext.CanonicalizeRawInts(false)); err != nil {
			return 0, api.Invalidf("entry %d: %v", e.Seq, err)
		}
	}
	fields := make([]byte, 0, 128)
	for _, field := range [...]string{string(e.Role), string(e.Kind), e.Tool, e.ToolCallID, e.Model, string(extra)} {
		fields = store.Key(fields).Name(field)
	}
	fields = binary.AppendVarint(fields, e.Timestamp)
	for _, flag := range [...]bool{e.IsError, e.Inherited} {
		if fields = append(fields, 0); flag {
			fields[len(fields)-1] = 1
		}
	}
	return xxhash.Sum64(binary.BigEndian.AppendUint64(fields, e.Text.hash)), nil
}
