package kv

import "github.com/postlude-dev/postlude/store"

// OmitTransient returns the steps that take the blobs with a TTL out of a backup.
func OmitTransient() func(*store.Tx) (done bool) {
	const nameAt = 1 + 8
	cursor := store.Table(tableBlobs)
	return func(tx *store.Tx) bool {
		budget := stepEffort
		for key, value := range tx.Range(cursor, store.Table(tableBlobs).End()) {
			if budget--; budget < 0 {
				cursor = key.Clone()
				return false
			}
			var b blob
			if !tx.Decode(value, &b) || b.expiresAt == 0 {
				continue
			}
			name, blobKey := cutName(key[nameAt:])
			s := shelf{place: place{scope{tx: tx, owner: Owner{Num: key.UintAt(1)}}, name}}
			s.load()
			s.remove(blobKey, &b)
			s.save()
		}
		return true
	}
}
