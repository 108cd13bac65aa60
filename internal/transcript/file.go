// Package transcript reads the files in which agent hosts keep their sessions,
// and turns them into entries.
//
// Files are streamed. The entries of a file that has grown begin with exactly
// the entries it had before, because a record is turned into entries without
// looking at the records after it.
package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The reasons why a path holds no session.
var (
	ErrNotTranscript = errors.New("not a transcript in any known format")
	ErrNotRegular    = errors.New("not a regular file")
	ErrEmpty         = errors.New("empty")
)

const (
	bufferBytes   = 64 << 10
	maxZstdWindow = 128 << 20 // what the zstd command reads unasked
)

var zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// Stats counts what could not be read. Each one cost only itself.
type Stats struct {
	Damaged int // lines or messages that are malformed or too long
	Unknown int // records, messages or blocks of an unknown type
}

// File is an open transcript file, as long as it was when it was opened.
type File struct {
	Format Format
	Stats  // complete once Sessions has been drained

	// OnRead, if set before reading, hears how far into the file reading has come.
	OnRead func(offset int64)

	path    string // absolute, since a host's folders say something about a session
	content io.ReaderAt
	size    int64
	layout  layout
	opener  *Opener

	// A part of a store has records in place of content.
	part    *Part
	records func(visit func([]byte) error) error
}

func openFile(path string) (*File, error) {
	// Opening a FIFO would wait for a writer.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	f := &File{size: info.Size()}
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	f.content, err = os.Open(path)
	return f, err
}

// Close closes the file.
func (f *File) Close() error {
	if file, ok := f.content.(io.Closer); ok {
		return file.Close()
	}
	return nil
}

// RealPath is the absolute path of a file, with links resolved.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// text reads the file from its start, decompressed and as UTF-8. Each call
// gives an independent reader.
func (f *File) text() *bufio.Reader {
	raw := bufio.NewReaderSize(&cursor{f: f}, f.bufferSize())
	var r io.Reader = raw
	if magic, _ := raw.Peek(len(zstdMagic)); bytes.Equal(magic, zstdMagic) {
		// With no concurrency the decoder starts no goroutine, and needs no closing.
		decoder, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			panic(err) // the options are constant
		}
		r = decompressor{decoder}
	}
	return bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), f.bufferSize())
}

// bufferSize is a small part of the file, since detection makes several readers and takes only a few lines from each.
func (f *File) bufferSize() int { return int(min(f.size+512, max(f.size/16, 8<<10), bufferBytes)) }

// cursor is one reader's place in the file.
type cursor struct {
	f      *File
	offset int64
}

func (c *cursor) Read(p []byte) (int, error) {
	n, err := io.NewSectionReader(c.f.content, 0, c.f.size).ReadAt(p, c.offset)
	c.offset += int64(n)
	if c.f.OnRead != nil {
		c.f.OnRead(c.offset)
	}
	return n, err
}

// decompressor names zstd in its errors, which alone say only "unexpected EOF".
type decompressor struct{ *zstd.Decoder }

func (d decompressor) Read(p []byte) (int, error) {
	n, err := d.Decoder.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("decompressing zstd: %w", err)
	}
	return n, err
}
