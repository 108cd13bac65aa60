package dispatch

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

var (
	roles = []api.Role{api.RoleUser, api.RoleAssistant, api.RoleTool, api.RoleSystem}
	kinds = []api.EntryKind{"", api.KindThinking, api.KindToolCall, api.KindToolResult, api.KindInjected, api.KindSummary, api.KindError}
)

// Intake takes in an ended session an entry at a time, and stores only the
// entries that differ from those that the session already has.
type Intake struct {
	ending    ledger.Ending
	known     ledger.Digests // of the stored revision that the entries have matched so far
	lastTime  int64
	frame     bytes.Buffer // an entry's line without its text
	quoted    []byte
	continued bool
}

// Receive begins an Intake, given as much of the header as precedes the
// entries. The caller must Close it.
func (d *Dispatcher) Receive(ctx context.Context, header *api.SessionHeader) (*Intake, error) {
	var stored ledger.Stored
	if !ledger.Unseen(d.Store, header) {
		err := d.Store.Peek(d.reading(func(l *ledger.Ledger) (err error) {
			stored, err = l.Stored(header)
			return err
		}))
		if err != nil {
			return nil, err
		}
	}
	in := &Intake{ending: ledger.Ending{Base: stored.Revision, Upload: d.Store.NewUpload(ctx)}, known: stored.Digests}
	if in.continued = header.Continues != nil; in.continued {
		in.ending.Digests, in.ending.Kept = stored.Digests, stored.Digests.Len()
	}
	return in, nil
}

// Add takes the next entry, and may change it.
func (in *Intake) Add(entry *api.Entry) error {
	e := &in.ending
	index := e.Digests.Len()
	if err := checkEntry(entry, index+1); err != nil {
		return err
	}
	entry.Seq, in.lastTime = index+1, max(in.lastTime, entry.Timestamp)
	hash, err := hashEntry(entry)
	if err != nil {
		return err
	}
	if e.Kept == index && index < in.known.Len() && in.known.Hash(index) == hash {
		e.Kept++
		e.Digests = append(e.Digests, in.known.Slice(index, index+1)...)
		return nil
	}

	size, err := in.store(entry)
	e.Digests = e.Digests.Add(hash, size)
	return err
}

// store writes an entry's line. The text goes a piece at a time, so that a huge one is not held twice more.
func (in *Intake) store(entry *api.Entry) (size int, err error) {
	const emptyText, piece = `"text":""`, 64 << 10
	text, mark := entry.Text, byte(markOther)
	if api.ViewConversation.Shows(entry) {
		mark = markSpoken
	}
	entry.Text = ""
	in.frame.Reset()
	in.frame.WriteByte(mark)
	if err := json.MarshalWrite(&in.frame, entry, api.Lenient); err != nil {
		return 0, api.Invalidf("entry %d: %v", entry.Seq, err)
	}
	in.frame.WriteByte('\n')
	// The members before the text hold only values that checkEntry has let through.
	gap := bytes.Index(in.frame.Bytes(), []byte(emptyText)) + len(emptyText) - 1
	write := func(p []byte) {
		if size += len(p); err == nil {
			_, err = in.ending.Upload.Write(p)
		}
	}

	write(in.frame.Bytes()[:gap])
	for text != "" && err == nil {
		end := min(piece, len(text))
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		in.quoted, _ = jsontext.AppendQuote(slices.Grow(in.quoted[:0], end+end/8), text[:end]) // it mends bad UTF-8, which is all that it reports
		write(in.quoted[1 : len(in.quoted)-1])
		text = text[end:]
	}
	write(in.frame.Bytes()[gap:])
	return size, err
}

// Finish stores the last of the text, given the whole header.
func (in *Intake) Finish(header api.SessionHeader) error {
	if header.Continues != nil && !in.continued {
		return api.Invalidf("continues must come before entries")
	}
	if header.EndedAt == 0 {
		header.EndedAt = in.lastTime
	}
	in.ending.Header = header
	return in.ending.Upload.Finish()
}

// End records the finished session.
func (in *Intake) End(l *ledger.Ledger) (api.SessionEnded, error) { return l.End(&in.ending) }

// Close frees the text unless End has kept it.
func (in *Intake) Close() { in.ending.Upload.Abandon() }

func checkEntry(entry *api.Entry, seq int) error {
	switch {
	case seq > api.MaxEntries:
		return api.Errorf(api.CodeTooLarge, "the session has more than %d entries, which is the limit", api.MaxEntries)
	case !slices.Contains(roles, entry.Role):
		return api.Invalidf("entry %d: role %.40q is unknown: use user, assistant, tool or system", seq, entry.Role)
	case !slices.Contains(kinds, entry.Kind):
		return api.Invalidf("entry %d: kind %.40q is unknown: leave it out, or use one of %s", seq, entry.Kind, kinds[1:])
	case entry.Seq != 0 && entry.Seq != seq:
		return api.Invalidf("entry %d: seq is %d: send the whole session in order, counting from 1, or leave seq out", seq, entry.Seq)
	}
	return nil
}

// hashEntry decides whether two entries are the same. Its results are stored,
// so it rests on the fields themselves and not on how a library spells them.
func hashEntry(entry *api.Entry) (uint64, error) {
	extra := entry.Extra.Clone()
	if len(extra) > 0 {
		if err := extra.Canonicalize(api.Lenient, jsontext.CanonicalizeRawInts(false)); err != nil {
			return 0, api.Invalidf("entry %d: %v", entry.Seq, err)
		}
	}
	fields := make([]byte, 0, 128)
	for _, field := range [...]string{string(entry.Role), string(entry.Kind), entry.Tool, entry.ToolCallID, entry.Model, string(extra)} {
		fields = store.Key(fields).Name(field)
	}
	fields = binary.AppendVarint(fields, entry.Timestamp)
	for _, flag := range [...]bool{entry.IsError, entry.Inherited} {
		if fields = append(fields, 0); flag {
			fields[len(fields)-1] = 1
		}
	}
	return xxhash.Sum64(binary.BigEndian.AppendUint64(fields, xxhash.Sum64String(entry.Text))), nil
}
