package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime/debug"

	"github.com/postlude-dev/postlude/api"
)

// maxLineBytes is the longest record that is read. A longer one counts as damaged.
const maxLineBytes = api.MaxEntryBytes

const hugeLineBytes = 32 << 20

// lines splits text into lines of any length. It is a reader of the current
// line, so that a long one need not be held in memory.
type lines struct {
	text   *bufio.Reader
	limit  int    // on a line that is read whole
	unread []byte // the part of the line that has been fetched
	ended  bool   // the line has no more than that
	offset int64  // of unread, in the text
	err    error  // why the text ended
}

func newLines(text *bufio.Reader) *lines {
	return &lines{text: text, limit: maxLineBytes, ended: true}
}

// next moves to the next line that is not blank.
func (l *lines) next() bool {
	for l.take(); !l.ended; l.take() {
		l.fetch()
	}
	for l.err == nil {
		l.fetch()
		if len(bytes.TrimSpace(l.unread)) > 0 {
			return true
		}
		l.take()
	}
	return false
}

// failure is the error that cut the text short, if any.
func (l *lines) failure() error {
	if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}

func (l *lines) fetch() {
	l.unread, l.err = l.text.ReadSlice('\n')
	if l.ended = !errors.Is(l.err, bufio.ErrBufferFull); !l.ended {
		l.err = nil
	}
}

func (l *lines) take() []byte {
	part := l.unread
	l.unread = nil
	l.offset += int64(len(part))
	return part
}

// Read reads the current line, and gives io.EOF at its end.
func (l *lines) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		if l.ended {
			return 0, io.EOF
		}
		l.fetch()
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	l.offset += int64(n)
	return n, nil
}

// whole returns the current line, valid until the next, or nil if it is too long.
func (l *lines) whole() []byte {
	var parts [][]byte
	size := 0
	for ; !l.ended; l.fetch() {
		if size += len(l.unread); size > l.limit+len("\r") {
			return nil
		}
		parts = append(parts, bytes.Clone(l.take()))
	}
	last := l.take()
	switch {
	case size+len(bytes.TrimRight(last, "\r\n")) > l.limit:
		return nil
	case parts == nil:
		return last
	}
	line := bytes.Join(append(parts, last), nil)
	if len(line) > hugeLineBytes {
		debug.FreeOSMemory() // so that the entry's text takes the place of the parts
	}
	return line
}

// eachLine calls visit with every line that is not blank; with nil for one that is too long.
func eachLine(text *bufio.Reader, visit func(line []byte) error) error {
	l := newLines(text)
	for l.next() {
		if err := visit(l.whole()); err != nil {
			return err
		}
	}
	return l.failure()
}
