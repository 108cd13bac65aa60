package kv

import (
	"fmt"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

func (r *rig) shelf(namespace, policy string) handle {
	return handle{r, api.KindBlob, fmt.Sprintf(`{"namespace":%q,"maxEntries":10,"maxBytesPerEntry":10,"maxBytesPerNamespace":100,"overflowPolicy":%q}`, namespace, policy)}
}

func TestPluginBlobCaps(t *testing.T) {
	// Each leaves room for one of the rig's blobs, of 5 bytes.
	for name, elsewhere := range map[string]tally{"rows": {rows: api.MaxPluginBlobs - 1}, "bytes": {rows: 1, bytes: api.MaxPluginBlobBytes - 9}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.update(func(tx *store.Tx) { tx.Save(ownedBy(tableBlobUse, r.owner.Num).Name(""), &elsewhere) })
			cache, other := r.shelf("cache", api.EvictOldest), r.shelf("other", api.EvictOldest)
			cache.do("register", `"key":"a","metadata":0`)
			cache.do("register", `"key":"b","metadata":0,"ttlMs":1`)
			cache.want("", "lookup", `"key":"a"`)
			other.refuses(api.CodeBlobLimitExceeded, "register", `"key":"c","metadata":0`)

			r.now++
			cache.refuses(api.CodeBlobLimitExceeded, "register", `"key":"c","metadata":0`)
			cache.do("deleteExpired", "")
			other.do("register", `"key":"c","metadata":0`)
		})
	}
}

func TestCorruptBlobMetadata(t *testing.T) {
	s := newRig(t).shelf("n", api.RejectNew)
	s.do("register", `"key":"k","metadata":0`)
	s.update(func(tx *store.Tx) { tx.Set(ownedBy(tableMetadata, s.owner.Num).Name("n").Text("k"), []byte("{")) })
	s.refuses(api.CodeBlobCorrupt, "lookup", `"key":"k"`)
	s.refuses(api.CodeBlobCorrupt, "entries", "")
	s.want("true", "delete", `"key":"k"`)
	if rows := s.rows(); rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
}
