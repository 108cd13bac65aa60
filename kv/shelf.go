package kv

import (
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// blob is a blob store's row. Its metadata lies apart, so that eviction need not read it.
type blob struct {
	lifetime
	content store.Content
}

func (b *blob) Fields(c *pack.Codec) {
	b.lifetime.Fields(c)
	b.content.Fields(c)
}

// shelf is a blob store's namespace, for the length of one transaction.
// Whoever changes it calls load first and save last.
type shelf struct {
	place
	options api.BlobOptions
	upload  *store.Upload

	own, plugin tally // what this namespace holds, and all of the plugin's together
}

func (s *shelf) pluginKey() store.Key { return ownedBy(tableBlobUse, s.owner.Num).Name("") }

func (s *shelf) load() {
	s.tx.Load(s.prefix(tableBlobUse), &s.own)
	s.tx.Load(s.pluginKey(), &s.plugin)
}

func (s *shelf) save() {
	s.saveSummary(s.prefix(tableBlobUse), &s.own, s.own.rows)
	s.saveSummary(s.pluginKey(), &s.plugin, s.plugin.rows)
}

func (s *shelf) count(sign, bytes int64) {
	s.own.count(sign, bytes)
	s.plugin.count(sign, bytes)
}

// stored returns a key's blob, expired or not, or nil.
func (s *shelf) stored(key string) *blob {
	if b := new(blob); s.tx.Load(s.prefix(tableBlobs).Text(key), b) {
		return b
	}
	return nil
}

func (s *shelf) describe(key string, b *blob) (api.BlobInfo[jsontext.Value], error) {
	metadata := s.tx.Get(s.prefix(tableMetadata).Text(key))
	return api.BlobInfo[jsontext.Value]{
		Key: key, Metadata: metadata, SizeBytes: b.content.Size, CreatedAt: b.createdAt, ExpiresAt: b.expiresAt,
	}, checkStored(key, metadata)
}

// oldestFirst yields the blobs of an index scan.
func (s *shelf) oldestFirst(ages store.Rows) iter.Seq2[string, *blob] {
	prefix := s.prefix(tableBlobAges)
	return func(yield func(string, *blob) bool) {
		for indexed := range ages {
			_, key := timed(indexed, prefix)
			if b := s.stored(key); b != nil && !yield(key, b) {
				return
			}
		}
	}
}

// put keeps the upload under a key, within the limits of the store and of the plugin.
func (s *shelf) put(key string, life lifetime, metadata jsontext.Value) error {
	if old := s.stored(key); old != nil {
		s.remove(key, old)
	}
	s.count(+1, s.upload.Size())
	if s.overflow() != nil && s.options.OverflowPolicy == api.EvictOldest {
		for victim, b := range s.oldestFirst(s.tx.Scan(s.prefix(tableBlobAges))) {
			if b.expired(s.now) {
				continue // its plugin may need the metadata to clean up after it
			}
			if s.remove(victim, b); s.overflow() == nil {
				break
			}
		}
	}
	if err := s.overflow(); err != nil {
		return err
	}
	s.tx.Save(s.prefix(tableBlobs).Text(key), &blob{life, s.upload.Keep(s.tx)})
	s.tx.Set(s.prefix(tableMetadata).Text(key), metadata)
	s.tx.Set(s.prefix(tableBlobAges).Int(life.createdAt).Text(key), nil)
	return nil
}

// overflow names a limit that the tallies are past.
func (s *shelf) overflow() error {
	for _, limit := range []struct {
		name       string
		used, most int64
	}{
		{"the store's maxEntries", s.own.rows, s.options.MaxEntries},
		{"the store's maxBytesPerNamespace", s.own.bytes, s.options.MaxBytesPerNamespace},
		{"the number of blobs that a plugin may keep", s.plugin.rows, api.MaxPluginBlobs},
		{"the bytes of blobs that a plugin may keep", s.plugin.bytes, api.MaxPluginBlobBytes},
	} {
		if limit.used > limit.most {
			return api.Errorf(api.CodeTooLarge, "the blob would exceed %s, %d: delete some, or call deleteExpired, since expired blobs count", limit.name, limit.most)
		}
	}
	return nil
}

func (s *shelf) remove(key string, b *blob) {
	s.count(-1, b.content.Size)
	s.tx.Drop(b.content)
	s.tx.Delete(s.prefix(tableBlobs).Text(key))
	s.tx.Delete(s.prefix(tableMetadata).Text(key))
	s.tx.Delete(s.prefix(tableBlobAges).Int(b.createdAt).Text(key))
}
