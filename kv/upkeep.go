package kv

import (
	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

// Usage adds up what a plugin keeps, expired rows included, from one row for each namespace.
func Usage(tx *store.Tx, owner Owner) (use api.StorageUse) {
	sum := func(prefix store.Key) (rows, bytes int64) {
		for _, value := range tx.Scan(prefix) {
			var t tally // which every summary starts with
			tx.Decode(value, &t)
			rows, bytes = rows+t.rows, bytes+t.bytes
		}
		return rows, bytes
	}
	use.KeyedRows, use.KeyedBytes = sum(ownedBy(tableSpaces, owner.Num))
	use.Blobs, use.BlobBytes = sum(ownedBy(tableBlobUse, owner.Num).Name(""))
	use.QueueRows, use.QueueBytes = sum(ownedBy(tableQueues, owner.Num))
	return use
}

// Sweep takes one bounded step of removing expired keyed entries, and reports
// whether more are due. It writes nothing when none is.
func Sweep(tx *store.Tx, now int64) (more bool) {
	const ownerAt, nameAt = 1 + 8, 1 + 8 + 8
	for budget := stepEffort; ; {
		key, _ := tx.First(store.Table(tableDue))
		if key == nil || key.IntAt(1) > now {
			return false
		} else if budget <= 0 {
			return true
		}
		s := space{place: place{scope{tx, Owner{Num: key.UintAt(ownerAt)}, now}, string(key[nameAt:])}}
		s.tidy(budget)
		s.save()
		budget -= 1 + s.effort
	}
}

// Erase takes one bounded step of deleting all of a removed plugin's state.
func Erase(tx *store.Tx, owner uint64) (done bool) {
	budget := stepEffort
	spaces := ownedBy(tableSpaces, owner)
	for key := range tx.Scan(spaces) {
		if budget--; budget < 0 {
			return false
		}
		s := space{place: place{scope{tx: tx, owner: Owner{Num: owner}}, string(key[len(spaces):])}}
		*s.summary() = spaceRow{}
		s.save() // which calls off the sweep's visit
	}
	for key, value := range tx.Scan(ownedBy(tableBlobs, owner)) {
		if budget--; budget < 0 {
			return false
		}
		var b blob
		tx.Decode(value, &b)
		tx.Drop(b.content)
		tx.Delete(key)
	}
	for _, table := range []byte{
		tableEntries, tableAges, tableExpiries,
		tableBlobUse, tableMetadata, tableBlobAges,
		tableQueues, tableEvents, tablePayloads, tableLanes, tableIndexes,
	} {
		tx.DeletePrefix(ownedBy(table, owner))
	}
	return true
}
