// Package kv keeps plugins' state: keyed stores, blob stores and ingress queues.
//
// It is plain functions on a transaction, with the time passed in. A function
// that fails may have written, and relies on the transaction being given up.
//
// Inside the package a refusal has one of api's common codes. It gets its
// store's own code and operation on the way out, from api.StateKind.Refusal.
package kv

import (
	"encoding/binary"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// Owner is the plugin whose state a call reaches.
type Owner struct {
	Num uint64 // fresh for every installation, so a new one inherits nothing
	ID  string
}

// check keeps the ids that OpenClaw reserves for itself reserved here too.
func (o Owner) check(kind api.StateKind) error {
	if strings.HasPrefix(o.ID, "core:") {
		return kind.Refusal("open", api.Invalidf(`a plugin whose id starts with "core:" cannot keep state: rename it`))
	}
	return nil
}

// The tables. Every key but tableDue's goes on with the owner's number.
const (
	tableSpaces   byte = 'S' // namespace: spaceRow
	tableEntries  byte = 'K' // namespace, key: entry
	tableAges     byte = 'A' // namespace, createdAt, key
	tableExpiries byte = 'E' // namespace, expiresAt, key
	tableDue      byte = 'D' // time, owner, namespace: when the sweep should visit

	tableBlobUse  byte = 'U' // namespace, or "" for all of them: tally
	tableBlobs    byte = 'B' // namespace, key: blob
	tableMetadata byte = 'M' // namespace, key: JSON
	tableBlobAges byte = 'C' // namespace, createdAt, key

	tableQueues   byte = 'Q' // account: queueRow
	tableEvents   byte = 'V' // account, id: event
	tablePayloads byte = 'P' // account, id: cargo
	tableLanes    byte = 'L' // account, lane: laneRow
	tableIndexes  byte = 'I' // account, index, its order: an id or a lane
)

// One step of upkeep removes this many rows, or fewer if they are large.
const (
	stepEffort     = 1000
	bytesPerEffort = 4 << 10
)

// scope is what every call works with.
type scope struct {
	tx    *store.Tx
	owner Owner
	now   int64
}

// place is one namespace of one owner.
type place struct {
	scope
	name string
}

// prefix starts the keys of this place in a table.
func (p *place) prefix(table byte) store.Key { return ownedBy(table, p.owner.Num).Name(p.name) }

func ownedBy(table byte, owner uint64) store.Key { return store.Table(table).Uint(owner) }

// tally counts rows and their bytes.
type tally struct{ rows, bytes int64 }

func (t *tally) Fields(c *pack.Codec) {
	pack.Number(c, &t.rows)
	pack.Number(c, &t.bytes)
}

// count adds a row (+1) or takes one away (-1).
func (t *tally) count(sign, bytes int64) {
	t.rows += sign
	t.bytes += sign * bytes
}

// lifetime is when a row was last written, and when it expires, if ever.
type lifetime struct{ createdAt, expiresAt int64 }

func (l *lifetime) Fields(c *pack.Codec) {
	pack.Number(c, &l.createdAt)
	pack.Number(c, &l.expiresAt)
}

func (l *lifetime) expired(now int64) bool { return l.expiresAt != 0 && l.expiresAt <= now }

// saveSummary writes a summary row, or deletes it once it counts nothing.
func (s scope) saveSummary(key store.Key, summary pack.Row, rows int64) {
	if rows == 0 {
		s.tx.Delete(key)
	} else {
		s.tx.Save(key, summary)
	}
}

// timed splits the key of an index by time.
func timed(key, prefix store.Key) (at int64, name string) {
	return key.IntAt(len(prefix)), string(key[len(prefix)+8:])
}

// cutName splits the part of a key that begins with what store.Key.Name wrote.
func cutName(key []byte) (name, rest string) {
	size, width := binary.Uvarint(key)
	return string(key[width:][:size]), string(key[width:][size:])
}
