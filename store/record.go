package store

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/postlude-dev/postlude/pack"
)

// A journal record is a checksum of the rest, a format version, flags, its
// id, its predecessor's id, and a Pebble batch or a part of one.
const (
	recordVersion = 1
	idBytes       = 16
	headerBytes   = 4 + 1 + 1 + 2*idBytes

	flagFirst = 1 << 0 // starts a group, and so abandons an unfinished one
	flagLast  = 1 << 1 // completes a group
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type record struct {
	flags        byte
	id, previous string
	payload      []byte
}

func randomBytes(count int) []byte {
	random := make([]byte, count)
	_, _ = rand.Read(random) // documented never to fail
	return random
}

// encode writes the record over a buffer.
func (r record) encode(buffer []byte) []byte {
	data := slices.Grow(buffer[:0], headerBytes+len(r.payload))[:headerBytes]
	data[4], data[5] = recordVersion, r.flags
	copy(data[6:], r.id)
	copy(data[6+idBytes:], r.previous)
	data = append(data, r.payload...)
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[4:], castagnoli))
	return data
}

func decodeRecord(sequence uint64, data []byte) (record, error) {
	if len(data) < headerBytes || binary.BigEndian.Uint32(data) != crc32.Checksum(data[4:], castagnoli) {
		return record{}, fmt.Errorf("%w: journal record %d fails its checksum", ErrDamaged, sequence)
	}
	if data[4] != recordVersion {
		return record{}, fmt.Errorf("%w: journal record %d has format %d; upgrade this gateway", ErrIncompatible, sequence, data[4])
	}
	return record{
		flags:    data[5],
		id:       string(data[6 : 6+idBytes]),
		previous: string(data[6+idBytes : headerBytes]),
		payload:  data[headerBytes:],
	}, nil
}

// position names a record of one particular journal.
type position struct {
	Sequence uint64
	ID       string
	Bytes    int64 // of every record up to it, trimmed or not
}

// origin is the position before the first record.
var origin = position{ID: string(make([]byte, idBytes))}

func (p *position) Fields(c *pack.Codec) {
	pack.Number(c, &p.Sequence)
	pack.Text(c, &p.ID)
	pack.Number(c, &p.Bytes)
}

func (p position) after(r record) position {
	return position{Sequence: p.Sequence + 1, ID: r.id, Bytes: p.Bytes + int64(headerBytes+len(r.payload))}
}
