package dispatch

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// mark begins the record of a stored entry. It lets a view be served without parsing.
//
// A transcript's first api.MaxInlineBytes are packed, which is how they go out with a
// claim. The rest are JSON lines, which is how they stream. The bytes are stored.
type mark byte

const (
	spokenLine   mark = 's' // in the conversation view
	otherLine    mark = 'o'
	spokenPacked mark = 'S' // a pack.Group follows
	otherPacked  mark = 'O'
)

func (m mark) spoken() bool { return m == spokenLine || m == spokenPacked }
func (m mark) packed() bool { return m == spokenPacked || m == otherPacked }

func markOf(entry *api.Entry, spoken, other mark) byte {
	if api.ViewConversation.Shows(entry) {
		return byte(spoken)
	}
	return byte(other)
}

// recorder writes the records of one upload.
type recorder struct {
	upload  *store.Upload
	written int
	scratch bytes.Buffer
	codec   pack.Codec
}

// room is the length of the longest text that would still be packed.
func (r *recorder) room() int { return api.MaxInlineBytes - r.written }

// record stores an entry, and returns the size of its record.
func (r *recorder) record(e *incoming) (size int, err error) {
	before := r.written
	r.scratch.Reset()
	if len(e.Text.quoted) == 0 && len(e.Entry.Text)+len(e.Extra)+len(e.Tool)+len(e.ToolCallID)+len(e.Model) <= r.room() {
		err = r.recordPacked(&e.Entry)
	} else {
		err = r.recordLine(&e.Entry, e.Text.quoted)
	}
	return r.written - before, err
}

func (r *recorder) recordPacked(entry *api.Entry) error {
	const framing = 64
	r.scratch.Grow(len(entry.Text) + framing)
	record := append(r.scratch.AvailableBuffer(), markOf(entry, spokenPacked, otherPacked))
	return r.write(r.codec.Append(record, pack.RowFunc(func(c *pack.Codec) { pack.Group(c, entry.Fields) })))
}

// recordLine takes the text from quoted, unless that is empty.
func (r *recorder) recordLine(entry *api.Entry, quoted []byte) error {
	r.scratch.WriteByte(markOf(entry, spokenLine, otherLine))
	if err := json.MarshalWrite(&r.scratch, entry, api.Lenient); err != nil {
		return api.Invalidf("entry %d: %v", entry.Seq, err)
	}
	if r.scratch.WriteByte('\n'); len(quoted) == 0 {
		return r.write(r.scratch.Bytes())
	}
	// The members before the text hold only values that check has let through.
	before, after, _ := bytes.Cut(r.scratch.Bytes(), []byte(`""`))
	return r.write(before, quoted, after)
}

func (r *recorder) write(parts ...[]byte) error {
	for _, part := range parts {
		if _, err := r.upload.Write(part); err != nil {
			return err
		}
		r.written += len(part)
	}
	return nil
}

// cutPacked takes the first record off stored content. Its entry is nil unless it is packed.
func cutPacked(stored []byte) (m mark, entry, rest []byte) {
	if len(stored) == 0 || !mark(stored[0]).packed() {
		return 0, nil, nil
	}
	entry, rest, _ = pack.Cut(stored[1:])
	return mark(stored[0]), entry, rest
}

// copyAsJSON turns the rest of a record into a line.
func (m mark) copyAsJSON(out io.Writer, records *bufio.Reader) error {
	if m.packed() {
		return unpackLine(out, records)
	}
	for {
		part, readErr := records.ReadSlice('\n')
		if _, err := out.Write(part); err != nil {
			return err
		}
		if !errors.Is(readErr, bufio.ErrBufferFull) {
			return readErr
		}
	}
}

func unpackLine(out io.Writer, records *bufio.Reader) error {
	size, err := binary.ReadUvarint(records)
	if err != nil {
		return err
	} else if size > 2*api.MaxInlineBytes {
		return store.ErrDamaged
	}
	packed, entry := make([]byte, size), api.Entry{}
	if _, err := io.ReadFull(records, packed); err != nil {
		return err
	} else if pack.Decode(packed, &entry) != nil {
		return store.ErrDamaged
	} else if err := json.MarshalWrite(out, &entry, api.Lenient); err != nil {
		return err
	}
	_, err = io.WriteString(out, "\n")
	return err
}
