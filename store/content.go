package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/postlude-dev/postlude/pack"
)

// InlineBytes is the size up to which content is kept in a row and rides in the journal.
const InlineBytes = 128 << 10

// Content names stored bytes that never change: a transcript or a blob. Embed
// it in the one row that owns it. The zero Content is empty.
type Content struct {
	Size int64

	term, serial uint64 // of inline content
	object       object // of any other
}

// Fields implements pack.Row.
func (c *Content) Fields(codec *pack.Codec) {
	pack.Number(codec, &c.Size)
	pack.Number(codec, &c.term)
	pack.Number(codec, &c.serial)
	c.object.Fields(codec)
}

// Inline reports whether reading the content needs no trip to the broker.
func (c Content) Inline() bool { return c.object.Name == "" }

func (c Content) inlineKey() Key { return Table(tableInline).Uint(c.term).Uint(c.serial) }

// objectKey lists an object that is in use, for backups to find.
func objectKey(name string) Key { return Table(tableObjects).Text(name) }

type contentState struct {
	serial atomic.Uint64
	recent recent

	mu      sync.Mutex
	readers map[string]int // by object, so that none is collected while it is read
}

// Drop deletes content. A read that has begun may finish.
func (tx *Tx) Drop(c Content) {
	switch {
	case !c.Inline():
		tx.Delete(objectKey(c.object.Name))
		condemn(tx, c.object.Name, time.Now().Add(readGrace))
	case c.Size > 0:
		tx.Delete(c.inlineKey())
		changeResidue(tx, func(r *residue) { r.Freed += c.Size })
	}
}

// Source is content that a transaction has made ready to read after it ends.
type Source struct {
	content Content
	packed  []byte // if it is inline
}

// Source readies content for Bytes or Writer.Read, which should follow at once.
func (tx *Tx) Source(c Content) Source {
	source := Source{content: c}
	if c.Inline() && c.Size > 0 {
		source.packed = tx.Get(c.inlineKey())
	}
	return source
}

// Bytes returns inline content whole.
func (s Source) Bytes() ([]byte, error) {
	if s.content.Size == 0 {
		return nil, nil
	}
	data, err := s2.Decode(nil, s.packed)
	if err != nil || int64(len(data)) != s.content.Size {
		return nil, fmt.Errorf("%w: inline content %d.%d cannot be read", ErrDamaged, s.content.term, s.content.serial)
	}
	return data, nil
}

// Read streams content, holding one chunk at a time.
func (w *Writer) Read(ctx context.Context, source Source) io.ReadCloser {
	c := source.content
	if c.Inline() {
		data, err := source.Bytes()
		if err != nil {
			return io.NopCloser(failedReader{err})
		}
		return io.NopCloser(bytes.NewReader(data))
	}
	w.content.countReader(c.object.Name, +1)
	return &contentReader{
		Reader:  w.store.readObject(ctx, w.store.broker.Objects, c.object, c.Size),
		release: sync.OnceFunc(func() { w.content.countReader(c.object.Name, -1) }),
	}
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

type contentReader struct {
	io.Reader
	release func()
}

func (r *contentReader) Close() error {
	r.release()
	return nil
}

// countReader adjusts and returns the number of an object's readers.
func (s *contentState) countReader(name string, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers == nil {
		s.readers = map[string]int{}
	}
	count := s.readers[name] + change
	if s.readers[name] = count; count == 0 {
		delete(s.readers, name)
	}
	return count
}
