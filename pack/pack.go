// Package pack is a compact form for values, in which fields are known by
// their position. The store keeps its rows in it, and the Go SDK sends sessions and gets claims in it.
package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
)

// ErrMalformed marks bytes that no Row can have written.
var ErrMalformed = errors.New("the packed data is malformed")

// shortRow is the size up to which a row's strings share one copy of it.
const shortRow = 512

// Row is a value with a packed form. Its one method lists the fields,
// and serves for both writing and reading.
//
// Fields are positional. A later format may add fields at the end of a row,
// which read as zero from older data, and may not reorder or remove any.
type Row interface {
	Fields(*Codec)
}

// RowFunc is a Row that lists its fields by a function.
type RowFunc func(*Codec)

// Fields implements Row.
func (f RowFunc) Fields(c *Codec) { f(c) }

// Codec writes or reads the fields of a Row.
type Codec struct {
	data    []byte
	text    string // a copy that ends as data does
	reading bool
	damaged bool
}

// Encode returns a row's packed form.
func Encode(row Row) []byte { return new(Codec).Append(nil, row) }

// Decode fills a row from its packed form, and keeps no reference to data.
func Decode(data []byte, row Row) error { return new(Codec).Read(data, row) }

// Append is Encode onto a buffer, with a Codec that can be used again.
func (c *Codec) Append(buffer []byte, row Row) []byte {
	*c = Codec{data: buffer}
	row.Fields(c)
	return c.data
}

// Read is Decode with a Codec that can be used again.
func (c *Codec) Read(data []byte, row Row) error {
	*c = Codec{data: data, reading: true}
	if row.Fields(c); c.damaged {
		return ErrMalformed
	}
	return nil
}

// Number is an integer field.
func Number[T ~int | ~int64 | ~uint8 | ~uint64](c *Codec, field *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*field))
		return
	}
	if len(c.data) > 0 && c.data[0] < 0x80 {
		*field, c.data = T(c.data[0]), c.data[1:]
		return
	}
	value, width := binary.Uvarint(c.data)
	if width <= 0 && len(c.data) > 0 {
		c.damaged, c.data = true, nil
		return
	}
	*field, c.data = T(value), c.data[width:]
}

// Flag is a boolean field.
func Flag(c *Codec, field *bool) {
	var bit uint8
	if *field {
		bit = 1
	}
	if Number(c, &bit); c.reading {
		*field = bit != 0
	}
}

// Text is a string field.
func Text[T ~string](c *Codec, field *T) {
	if size := c.length(len(*field)); c.reading {
		*field = T(c.takeText(size))
	} else {
		c.data = append(c.data, *field...)
	}
}

// Bytes is a field of bytes. An empty one reads as nil.
func Bytes[T ~[]byte](c *Codec, field *T) {
	switch size := c.length(len(*field)); {
	case !c.reading:
		c.data = append(c.data, *field...)
	case size == 0:
		*field = nil
	default:
		*field = bytes.Clone(c.take(size))
	}
}

// List is a field of many items, each handled by item.
func List[T any](c *Codec, field *[]T, item func(*Codec, *T)) {
	if size := c.length(len(*field)); c.reading {
		if *field = nil; size > 0 {
			*field = make([]T, size)
		}
	}
	for i := range *field {
		item(c, &(*field)[i])
	}
}

// Group is a run of fields that, like a row, may gain more at its end.
func Group(c *Codec, fields func(*Codec)) {
	if !c.reading {
		start := len(c.data)
		fields(c)
		var size [binary.MaxVarintLen64]byte
		c.data = slices.Insert(c.data, start, size[:binary.PutUvarint(size[:], uint64(len(c.data)-start))]...)
		return
	}
	group := c.take(c.length(0))
	rest := c.data
	c.data, c.text = group, ""
	fields(c)
	c.data, c.text = rest, ""
}

// Cut takes the contents of a Group, or of a Text or Bytes field, off the front of data.
func Cut(data []byte) (frame, rest []byte, err error) {
	c := Codec{data: data, reading: true}
	if frame = c.take(c.length(0)); c.damaged {
		return nil, nil, ErrMalformed
	}
	return frame, c.data, nil
}

// Frames yields what Cut does, to the end of data.
func Frames(data []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for rest := data; len(rest) > 0; {
			frame, after, err := Cut(rest)
			if rest = after; !yield(frame, err) {
				return
			}
		}
	}
}

// length writes a size, or reads one that the remaining data can hold.
func (c *Codec) length(size int) int {
	if Number(c, &size); c.reading && (size < 0 || size > len(c.data)) {
		c.damaged, c.data = true, nil
		return 0
	}
	return size
}

func (c *Codec) take(size int) (taken []byte) {
	taken, c.data = c.data[:size], c.data[size:]
	return taken
}

func (c *Codec) takeText(size int) string {
	if size == 0 || len(c.data) > shortRow {
		return string(c.take(size))
	} else if c.text == "" {
		c.text = string(c.data)
	}
	rest := c.text[len(c.text)-len(c.data):]
	return rest[:len(c.take(size))]
}
