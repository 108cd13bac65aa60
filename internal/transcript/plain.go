package transcript

import (
	"bufio"
	"cmp"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// plainLists gives the format of a session object by the name of its list.
var plainLists = map[string]Format{"messages": FormatMessages, "conversations": FormatShareGPT, "entries": FormatPostlude}

// plain reads the formats that are lists of messages, bare or in session objects.
//
// A session's id may follow its messages, or be their hash, so they are all read
// before any is given out: see draft.
type plain struct {
	file  *File
	out   *output
	taken set // the ids that sessions of this file have had

	again       *bufio.Reader // trails the first reader, for lists too long to hold
	againOffset int64
}

func (f *File) readPlain(out *output) error {
	p := &plain{file: f, out: out, taken: set{}}
	if !f.layout.sessions {
		return p.readBareList()
	}
	if f.layout.lines {
		return p.readSessionLines()
	}
	dec := newDecoder(f.text())
	next := func() error {
		d, err := p.readObject(dec, 0)
		if err != nil {
			return err
		}
		return p.emit(d)
	}
	for {
		var err error
		if dec.PeekKind() == '[' {
			err = eachElement(dec, next)
		} else if err = next(); err == io.EOF { //nolint:errorlint // a wrapped EOF is an unexpected one
			return nil
		}
		if err != nil {
			return explain(err)
		}
	}
}

func (p *plain) readBareList() error {
	d := newDraft(p.file.Format)
	d.each = p.file.eachRecord
	if err := d.each(p.file.text(), d.take); err != nil {
		return err
	}
	return p.emit(d)
}

func (p *plain) readSessionLines() error {
	l := newLines(p.file.text())
	for l.next() {
		dec := newDecoder(l)
		for start := l.offset; ; {
			d, err := p.readObject(dec, start)
			if err != nil {
				if err != io.EOF { //nolint:errorlint // a wrapped EOF is an unexpected one
					p.file.Damaged++
				}
				break
			}
			if err := p.emit(d); err != nil {
				return err
			}
		}
	}
	return l.failure()
}

// readObject reads a session object. The decoder began at base in the text.
func (p *plain) readObject(dec *jsontext.Decoder, base int64) (*draft, error) {
	d := newDraft(p.file.Format)
	if dec.PeekKind() != '{' {
		d.parser.stats.Damaged++
		return d, dec.SkipValue()
	}
	members := map[string]jsontext.Value{}
	err := eachElement(dec, func() error {
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if plainLists[name] == "" || dec.PeekKind() != '[' || d.each != nil {
			value, err := dec.ReadValue()
			members[name] = value.Clone()
			return err
		}
		d = newDraft(plainLists[name])
		// What lies between the name and the bracket is a colon and white space.
		d.start = base + dec.InputOffset()
		d.each = func(text *bufio.Reader, visit func([]byte) error) error {
			if _, err := text.ReadString(':'); err != nil {
				return err
			}
			return eachValue(newDecoder(text), visit)
		}
		err = eachValue(dec, d.take)
		d.end = base + dec.InputOffset()
		return err
	})
	if err != nil {
		return nil, err
	}
	if d.each == nil {
		d.parser.stats.Unknown++
	} else if !d.describe(members) {
		d = newDraft(d.format)
		d.parser.stats.Damaged++
	}
	return d, nil
}

// emit gives out a session that has been read to its end.
func (p *plain) emit(d *draft) error {
	p.file.Damaged += d.parser.stats.Damaged
	p.file.Unknown += d.parser.stats.Unknown
	if d.parser.seq == 0 {
		return nil
	}
	header, opening := d.header, d.opening()
	if header.SessionID == "" {
		header.SessionID = d.rowID
		if d.rowID == "" || p.taken[d.rowID] {
			d.fingerprint.add(opening)
			header.SessionID = d.fingerprint.id(cmp.Or(d.rowID, stem(p.file.path)))
		}
		p.taken[d.rowID] = true
	}
	if err := p.out.put(&header, opening); err != nil {
		return err
	}
	err := d.replay(p.reread, func(entries []api.Entry) error {
		for i := range entries {
			entries[i].Seq += len(opening)
		}
		return p.out.put(&header, entries)
	})
	if err == nil {
		p.out.end(&header)
	}
	return err
}

// reread returns a part of the text again, or all of it if end is 0. Parts are
// asked for in order, so one more pass serves them all, even through zstd.
func (p *plain) reread(start, end int64) (*bufio.Reader, error) {
	if end == 0 {
		return p.file.text(), nil
	}
	if p.again == nil {
		p.again = p.file.text()
	}
	_, err := io.CopyN(io.Discard, p.again, start-p.againOffset)
	p.againOffset = end
	return bufio.NewReaderSize(io.LimitReader(p.again, end-start), bufferBytes), err
}
