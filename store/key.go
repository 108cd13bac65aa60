package store

import (
	"bytes"
	"encoding/binary"
)

// Key orders rows by its bytes. The first byte names a table: digits are the
// store's own, lower-case letters the ledger's and capitals kv's.
//
// The methods append, so a key may be extended only once. Build a prefix
// afresh, or Clone it, for each key that starts with it.
type Key []byte

// The store's own tables.
const (
	tablePosition byte = '0' + iota
	tableTerm
	tableResidue
	tableFiller
	tableUploads
	tableGarbage
	tableInline
	tableObjects
	tableRestoring
)

// The tables of packages that have too few for a range of their own. The bytes are stored.
const (
	TableTokens byte = '!' + iota // a restore adds to it, so that whoever restores is not locked out
	_
	TableNotes
	TableNoteSerial
	TableWatchers
	TablePasses
)

// Table starts a key.
func Table(table byte) Key { return append(make(Key, 0, 48), table) }

// Byte appends one byte.
func (k Key) Byte(b byte) Key { return append(k, b) }

// Uint appends eight bytes that sort as the number does.
func (k Key) Uint(n uint64) Key { return binary.BigEndian.AppendUint64(k, n) }

// Int is Uint for a number that may be negative.
func (k Key) Int(n int64) Key { return k.Uint(uint64(n) ^ 1<<63) }

// Name appends a string with its length, so that more may follow and no name is a prefix of another.
func (k Key) Name(s string) Key { return append(binary.AppendUvarint(k, uint64(len(s))), s...) }

// Text appends a string as it is. It sorts by its bytes, and must come last.
func (k Key) Text(s string) Key { return append(k, s...) }

// Clone returns a copy that can be kept or extended.
func (k Key) Clone() Key { return bytes.Clone(k) }

// UintAt reads what Uint wrote at an offset. A negative offset counts from the end.
func (k Key) UintAt(offset int) uint64 {
	if offset < 0 {
		offset += len(k)
	}
	return binary.BigEndian.Uint64(k[offset:])
}

// IntAt reads what Int wrote.
func (k Key) IntAt(offset int) int64 { return int64(k.UintAt(offset) ^ 1<<63) }

// End returns the first key after all that start with this one.
func (k Key) End() Key {
	last := len(k) - 1
	for k[last] == 0xff { // the table's byte never is
		last--
	}
	end := k[:last+1].Clone()
	end[last]++
	return end
}
