package store

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
)

// Upload takes in content ahead of the transaction that will own it:
//
//	upload := writer.NewUpload(ctx)
//	defer upload.Abandon()
//	io.Copy(upload, body), upload.Finish(), then upload.Keep(tx) in an Update
//
// It holds at most one chunk in memory, and is for one goroutine at a time.
type Upload struct {
	// Hot says that small content will soon be recalled, and so is worth keeping at hand.
	Hot bool

	writer *Writer
	ctx    context.Context
	inline []byte
	packed []byte // inline, once finished
	plain  []byte // likewise, if it is hot
	size   int64
	spill  *objectWriter // once it has outgrown InlineBytes
	kept   bool
}

type inlineBuffer = [InlineBytes]byte

var inlineBuffers = sync.Pool{New: func() any { return new(inlineBuffer) }}

// NewUpload starts an empty upload.
func (w *Writer) NewUpload(ctx context.Context) *Upload { return &Upload{writer: w, ctx: ctx} }

func (u *Upload) Write(p []byte) (int, error) {
	if u.inline == nil { // at the start, and all through a spill
		if err := u.writer.store.disk.check(reserveBytes); err != nil {
			return 0, err
		}
	}
	if u.spill == nil && len(u.inline)+len(p) <= InlineBytes {
		if u.inline == nil {
			u.inline = inlineBuffers.Get().(*inlineBuffer)[:0]
		}
		u.inline = append(u.inline, p...)
		return len(p), nil
	}
	if u.spill == nil {
		u.spill = &objectWriter{ctx: u.ctx, shelf: u.writer.store.broker.Objects, object: newObject(), plain: u.inline}
		u.inline = nil
		// The name is on record before any chunk, so a crash leaves no orphan.
		err := u.writer.Update(u.ctx, func(tx *Tx) error {
			tx.Set(u.key(), nil)
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return u.spill.Write(p)
}

func (u *Upload) key() Key { return Table(tableUploads).Text(u.spill.object.Name) }

// Finish stores what is still buffered.
func (u *Upload) Finish() error {
	if u.spill == nil {
		// Once, here, rather than by every node's Pebble at every compaction.
		u.packed, u.size = s2.EncodeSnappy(nil, u.inline), int64(len(u.inline))
		if u.Hot {
			u.plain = bytes.Clone(u.inline)
		}
		if u.inline != nil {
			inlineBuffers.Put((*inlineBuffer)(u.inline[:InlineBytes]))
		}
		u.inline = nil
		return nil
	}
	return u.spill.flush()
}

// Size is the number of bytes in a finished upload.
func (u *Upload) Size() int64 {
	if u.spill == nil {
		return u.size
	}
	return u.spill.size
}

// Keep turns a finished upload into content that lasts until it is dropped.
func (u *Upload) Keep(tx *Tx) Content {
	c := Content{Size: u.Size()}
	if u.spill != nil {
		c.object = u.spill.object
		tx.Delete(u.key())
		tx.Save(objectKey(c.object.Name), &c)
		tx.OnCommit(func() { u.kept = true })
	} else if c.Size > 0 {
		c.term, c.serial = u.writer.term, u.writer.content.serial.Add(1)
		if tx.Set(c.inlineKey(), u.packed); u.Hot {
			r := u.writer.content.recent.find(c)
			r.once.Do(func() { r.data = u.plain })
		}
	}
	return c
}

// Abandon frees the upload unless a committed transaction has kept it.
func (u *Upload) Abandon() {
	if u.spill == nil || u.kept {
		return
	}
	// An update fails only with the term, and the next writer abandons every upload.
	_ = u.writer.Update(context.WithoutCancel(u.ctx), func(tx *Tx) error {
		abandonUpload(tx, u.key())
		return nil
	})
}

func abandonUpload(tx *Tx, key Key) {
	// The grace lets a chunk that is still in flight land before the deletion.
	condemn(tx, string(key[1:]), time.Now().Add(readGrace))
	tx.Delete(key)
}

func abandonUploads(tx *Tx) {
	for key := range tx.Scan(Table(tableUploads)) {
		abandonUpload(tx, key)
	}
}
