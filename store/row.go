package store

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// ErrDamaged marks stored bytes that cannot be what was written.
var ErrDamaged = errors.New("stored data is damaged")

// Row is a value with a compact stored form. Its one method lists the fields,
// and serves for both writing and reading.
//
// Fields are positional. A later format may add fields at the end of a row,
// which read as zero from older data, and may not reorder or remove any.
type Row interface {
	Fields(*Codec)
}

// Codec writes or reads the fields of a Row.
type Codec struct {
	data    []byte
	reading bool
	damaged bool
}

// Encode returns a row's stored form.
func Encode(row Row) []byte { return new(Codec).encode(nil, row) }

// Decode fills a row from its stored form, and keeps no reference to data.
func Decode(data []byte, row Row) error { return new(Codec).decode(data, row) }

func (c *Codec) encode(buffer []byte, row Row) []byte {
	*c = Codec{data: buffer}
	row.Fields(c)
	return c.data
}

func (c *Codec) decode(data []byte, row Row) error {
	*c = Codec{data: data, reading: true}
	if row.Fields(c); c.damaged {
		return ErrDamaged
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
		*field = T(c.take(size))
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

// Counter is a row of one number.
type Counter uint64

// Fields implements Row.
func (n *Counter) Fields(c *Codec) { Number(c, n) }
