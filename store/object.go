package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/pack"
)

const (
	// chunkBytes fits a stock server's message limit even when nothing compresses.
	chunkBytes = 512 << 10
	nonceBytes = 12
	// verbatimAt is the byte of a nonce that is 1 if its chunk is not compressed.
	verbatimAt = 8
)

var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunkBytes)))
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder { return must(zstd.NewReader(nil)) })
)

// must is for constructors that fail only on bad constants.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// object is a run of compressed, sealed chunks on a shelf. Each starts with
// its nonce, which starts with its index.
//
// The seal proves a chunk whole and in its place. It also makes deletion
// final: JetStream leaves deleted messages in files that they share with live
// ones, and without the key those bytes are noise.
type object struct {
	Name string
	Key  []byte
}

func newObject() object {
	return object{Name: hex.EncodeToString(randomBytes(16)), Key: randomBytes(32)}
}

func (o *object) Fields(c *pack.Codec) {
	pack.Text(c, &o.Name)
	pack.Bytes(c, &o.Key)
}

func (o object) seal() (cipher.AEAD, error) {
	block, err := aes.NewCipher(o.Key)
	if err != nil {
		return nil, fmt.Errorf("%w: object %s: %w", ErrDamaged, o.Name, err)
	}
	return cipher.NewGCM(block)
}

type objectWriter struct {
	ctx    context.Context
	shelf  *broker.Shelf
	object object
	size   int64
	// verbatim says that what is being written is compressed already.
	verbatim bool

	chunks       uint64
	plain, frame []byte
}

func (w *objectWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		fits := min(len(rest), chunkBytes-len(w.plain))
		w.plain, rest = append(w.plain, rest[:fits]...), rest[fits:]
		if len(w.plain) == chunkBytes {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *objectWriter) flush() error {
	if len(w.plain) == 0 {
		return nil
	}
	seal, err := w.object.seal()
	if err != nil {
		return err
	}
	var nonce [nonceBytes]byte
	binary.BigEndian.PutUint64(nonce[:], w.chunks)
	if w.verbatim {
		nonce[verbatimAt] = 1
		w.frame = append(append(w.frame[:0], nonce[:]...), w.plain...)
	} else {
		w.frame = compressor().EncodeAll(w.plain, append(w.frame[:0], nonce[:]...))
	}
	w.frame = seal.Seal(w.frame[:nonceBytes], nonce[:], w.frame[nonceBytes:], nil)
	if err := w.shelf.Append(w.ctx, w.object.Name, w.frame); err != nil {
		return api.Errorf(api.CodeUnavailable, "the content could not be stored: %v", err)
	}
	w.chunks, w.size, w.plain = w.chunks+1, w.size+int64(len(w.plain)), w.plain[:0]
	return nil
}

type objectReader struct {
	ctx      context.Context
	shelf    *broker.Shelf
	object   object
	left     int64
	patience time.Duration // for a replica that has not yet got a chunk

	chunks, cursor               uint64
	frame, opened, plain, unread []byte
}

func (s *Store) readObject(ctx context.Context, shelf *broker.Shelf, o object, size int64) *objectReader {
	r := &objectReader{ctx: ctx, shelf: shelf, object: o, left: size}
	if !s.broker.Alone() {
		r.patience = 10 * time.Second
	}
	return r
}

func (r *objectReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// next moves on to the following chunk, or returns io.EOF.
func (r *objectReader) next() error {
	if r.left <= 0 {
		return io.EOF
	}
	for began := time.Now(); ; {
		if err := r.fetch(); err == nil || time.Since(began) >= r.patience || !pause.For(r.ctx, retryPause) {
			return err
		}
	}
}

func (r *objectReader) fetch() error {
	frame, cursor, err := r.shelf.Next(r.ctx, r.object.Name, r.cursor)
	if err != nil && !errors.Is(err, broker.ErrNoChunk) {
		return api.Errorf(api.CodeUnavailable, "the content could not be read: %v", err)
	}
	if len(frame) >= nonceBytes && binary.BigEndian.Uint64(frame) < r.chunks {
		r.cursor = cursor // a chunk that was sent twice
		return r.fetch()
	}
	if len(frame) < nonceBytes || binary.BigEndian.Uint64(frame) != r.chunks {
		return fmt.Errorf("%w: chunk %d of object %s is missing", ErrDamaged, r.chunks, r.object.Name)
	}
	seal, err := r.object.seal()
	if err != nil {
		return err
	}
	r.opened, err = seal.Open(r.opened[:0], frame[:nonceBytes], frame[nonceBytes:], nil)
	if err == nil && frame[verbatimAt] == 1 {
		r.plain = append(r.plain[:0], r.opened...)
	} else if err == nil {
		r.plain, err = decompressor().DecodeAll(r.opened, r.plain[:0])
	}
	if err != nil {
		return fmt.Errorf("%w: chunk %d of object %s: %w", ErrDamaged, r.chunks, r.object.Name, err)
	}
	r.chunks, r.cursor, r.frame, r.unread, r.left = r.chunks+1, cursor, frame, r.plain, r.left-int64(len(r.plain))
	return nil
}
