package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Format names a kind of transcript file.
type Format string

// The formats.
const (
	FormatClaudeCode Format = "claude-code"
	FormatCodex      Format = "codex"
	FormatOpenClaw   Format = "openclaw" // pi writes the same records
	FormatMessages   Format = "messages" // OpenAI's and Anthropic's
	FormatShareGPT   Format = "sharegpt"
	FormatPostlude   Format = "postlude"
)

// FromHost reports whether the format is a host's log, which holds one session.
func (f Format) FromHost() bool {
	return f == FormatClaudeCode || f == FormatCodex || f == FormatOpenClaw
}

// layout says how a file's JSON objects are arranged.
type layout struct {
	lines    bool // one on each line; otherwise the file is a JSON document
	sessions bool // each is a session; otherwise a record or message of the only one
}

// verdict is what one object suggests about its file.
type verdict struct {
	format   Format
	sessions bool
}

const (
	sniffedLines = 200     // before a file is given up on
	votesNeeded  = 3       // to stop sooner
	sniffedBytes = 1 << 20 // of one object, once it has been recognised
)

// detect finds the file's format and layout.
func (f *File) detect() error {
	text := f.text()
	head, err := text.Peek(f.bufferSize())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	head = bytes.TrimSpace(head)
	if err != nil && (len(head) == 0 || string(head) == "[]") {
		return ErrEmpty
	}
	isArray := bytes.HasPrefix(head, []byte("["))
	found, err := sniffLines(text)
	if err != nil {
		return err
	}
	f.layout.lines = true
	// A document may have a message on each line, and an array a session on each.
	if isArray || !found.sessions && !found.format.FromHost() {
		if whole := f.sniffDocument(); whole.sessions || isArray && whole.format != "" {
			found, f.layout.lines = whole, false
		}
	}
	if found.format == "" {
		return ErrNotTranscript
	}
	f.Format, f.layout.sessions = found.format, found.sessions
	return nil
}

// sniffLines lets the first lines vote, since any one may be damaged or of a
// type that says little. Prose that merely quotes a record is not a transcript.
func sniffLines(text *bufio.Reader) (verdict, error) {
	var best verdict
	votes := map[verdict]int{}
	objects, junk := 0, 0
	l := newLines(text)
	for votes[best] < votesNeeded && objects+junk < sniffedLines && l.next() {
		dec := newDecoder(l)
		if dec.PeekKind() != '{' {
			junk++
			continue
		}
		v, err := sniffObject(dec)
		if err != nil {
			continue
		}
		objects++
		if v.format != "" {
			// A host's log may have bare messages, so its own records count for more.
			if votes[v]++; v.format.FromHost() {
				votes[v]++
			}
			if votes[v] > votes[best] {
				best = v
			}
		}
		if best.format != "" && l.offset > sniffedBytes {
			break
		}
	}
	if junk > objects+1 {
		best = verdict{}
	}
	return best, l.failure()
}

// sniffDocument judges by the file's one object, or the first of its array.
// Damage is left for the reading to report.
func (f *File) sniffDocument() verdict {
	dec := newDecoder(f.text())
	if dec.PeekKind() != '[' {
		v, _ := sniffObject(dec)
		return v
	}
	_, err := dec.ReadToken()
	for i := 0; err == nil && i < sniffedLines && dec.PeekKind() != ']'; i++ {
		var v verdict
		if v, err = sniffObject(dec); v.format != "" {
			return v
		}
	}
	return verdict{}
}

// shape holds an object's member names, and as "list.name" those of the
// objects in its lists. It keeps the value of "type" only.
type shape map[string]string

func (s shape) hasAny(names ...string) bool {
	for _, name := range names {
		if _, ok := s[name]; ok {
			return true
		}
	}
	return false
}

// sniffObject judges the next value by as much of it as could be read.
func sniffObject(dec *jsontext.Decoder) (verdict, error) {
	if dec.PeekKind() != '{' {
		return verdict{}, dec.SkipValue()
	}
	s, member := shape{}, ""
	top, start := dec.StackDepth()+1, dec.InputOffset()
	for {
		token, err := dec.ReadToken()
		depth := dec.StackDepth()
		if err != nil || depth < top {
			return s.judge(), err
		}
		if token.Kind() != '"' {
			continue
		}
		container, position := dec.StackIndex(depth)
		switch isName := container == '{' && position%2 == 1; {
		case isName && depth == top:
			member = token.String()
			s[member] = ""
		case isName && depth == top+2 && plainLists[member] != "":
			s[member+"."+token.String()] = ""
		case depth == top && member == "type":
			s[member] = token.String()
		}
		if dec.InputOffset()-start > sniffedBytes && s.judge().format != "" {
			return s.judge(), nil
		}
	}
}

func (s shape) judge() verdict {
	switch {
	case s.hasAny("entries.role") || s.hasAny("entries") && s.hasAny("sessionId"):
		return verdict{FormatPostlude, true}
	case s.hasAny("messages.role"):
		return verdict{FormatMessages, true}
	case s.hasAny("conversations.from", "conversations.role"):
		return verdict{FormatShareGPT, true}
	case isClaudeRecord(s):
		return verdict{format: FormatClaudeCode}
	case isCodexRecord(s):
		return verdict{format: FormatCodex}
	case isOpenClawRecord(s):
		return verdict{format: FormatOpenClaw}
	case s.hasAny("role") && s.hasAny("content", "tool_calls"):
		return verdict{format: FormatMessages}
	case s.hasAny("role") && s.hasAny("text"):
		return verdict{format: FormatPostlude}
	case s.hasAny("from") && s.hasAny("value") && !s.hasAny("to"):
		return verdict{format: FormatShareGPT}
	}
	return verdict{}
}
