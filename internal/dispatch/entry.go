package dispatch

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

var (
	roles = []api.Role{api.RoleUser, api.RoleAssistant, api.RoleTool, api.RoleSystem}
	kinds = []api.EntryKind{"", api.KindThinking, api.KindToolCall, api.KindToolResult, api.KindInjected, api.KindSummary, api.KindError}
)

// incoming is an entry whose text stays JSON on its way to the store.
type incoming struct {
	api.Entry
	Text text `json:"text"`
}

type text struct {
	quoted []byte // empty if the entry has none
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
	t.hash = xxhash.Sum64(plain)
	if mended != nil || needlesslyEscaped(quoted) {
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
func (e *incoming) read(decoder *jsontext.Decoder, seq int) error {
	*e = incoming{Text: text{quoted: e.Text.quoted[:0]}}
	if err := json.UnmarshalDecode(decoder, e); err != nil {
		return err
	}
	switch {
	case len(e.Text.quoted) == 0 && e.Kind == "" && e.Role != api.RoleTool:
		return api.Invalidf("entry %d has no text: each entry is {role, text}; `gateway import` converts other formats", seq)
	case seq > api.MaxEntries:
		return api.Errorf(api.CodeTooLarge, "the session has more than %d entries, which is the limit", api.MaxEntries)
	case !slices.Contains(roles, e.Role):
		return api.Invalidf("entry %d: role %.40q is unknown: use user, assistant, tool or system", seq, e.Role)
	case !slices.Contains(kinds, e.Kind):
		return api.Invalidf("entry %d: kind %.40q is unknown: leave it out, or use one of %s", seq, e.Kind, kinds[1:])
	case e.Seq != 0 && e.Seq != seq:
		return api.Invalidf("entry %d: seq is %d: send the whole session in order, counting from 1, or leave seq out", seq, e.Seq)
	case len(e.Text.quoted) == 0:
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
