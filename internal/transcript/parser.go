package transcript

import (
	"bytes"
	"cmp"
	"runtime/debug"

	"github.com/postlude-dev/postlude/api"
)

// parser turns one session's records into entries, wherever the host kept them.
type parser struct {
	builder
	// record adds a record's entries. It fails, having changed nothing, if the
	// record is malformed.
	record func(b *builder, data []byte) error
}

func newParser(record func(*builder, []byte) error) *parser {
	return &parser{builder: builder{header: api.SessionHeader{Outcome: api.OutcomeUnknown}}, record: record}
}

// parse returns the entries of the next record, valid until the next call.
func (p *parser) parse(record []byte) []api.Entry {
	if p.record(&p.builder, record) != nil {
		p.stats.Damaged++
		// A crash can leave stray bytes in front of a whole record.
		if start := bytes.IndexByte(record, '{'); start > 0 {
			_ = p.record(&p.builder, record[start:]) // already counted
		}
	}
	return p.flush()
}

// readLog reads a host's log.
func (f *File) readLog(out *output) error {
	var p *parser
	identify := f.placeGuest
	switch f.Format {
	case FormatClaudeCode:
		p = newParser((&claudeCode{file: f}).record)
	case FormatCodex:
		p = newParser(new(codex).record)
	default:
		p, identify = newParser(new(openClaw).record), f.placeOpenClaw
	}
	defer func() { f.Stats = p.stats }()
	each := func(visit func([]byte) error) error { return f.eachRecord(f.text(), visit) }
	if f.part != nil {
		each, p.header.SessionID = f.records, f.part.SessionID
	}
	err := each(func(record []byte) error {
		size, entries := len(record), p.parse(record)
		if size > hugeLineBytes {
			debug.FreeOSMemory() // so that what is sent takes the place of the line
		}
		if out.session == nil && len(entries) > 0 {
			if p.header.SessionID == "" {
				p.header.SessionID = f.fallbackID(entries)
			}
			identify(&p.header)
			out.origin = p.origin
		}
		return out.put(&p.header, entries)
	})
	if f.part != nil {
		p.header.Outcome = cmp.Or(f.part.outcome, p.header.Outcome)
	}
	if err == nil {
		out.end(&p.header)
	}
	return err
}
