package kv

import (
	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

type blobMethod = method[shelf, api.BlobCall]

var blobMethods = map[string]blobMethod{
	"open":             {"open", reads, nothing[shelf, api.BlobCall]},
	"register":         {"register", writes | byKey | uploads, registerBlob},
	"registerIfAbsent": {"register", writes | byKey | uploads, registerBlobIfAbsent},
	"lookup":           {"lookup", byKey | downloads, lookupBlob},
	"entries":          {"entries", reads, listBlobs},
	"delete":           {"delete", writes | byKey, deleteBlob},
	"deleteExpiredKey": {"sweep", writes | byKey, deleteExpiredKey},
	"deleteExpired":    {"sweep", writes, deleteExpired},
	"clear":            {"clear", writes, clearBlobs},
}

func prepareBlob(call *Call, m blobMethod, c *api.BlobCall) (err error) {
	call.ClaimID = c.ClaimID
	call.run = func(in scope) (any, error) {
		s := &shelf{place: place{in, c.Store.Namespace}, options: c.Store, upload: call.Upload}
		if m.needs(writes) {
			s.load()
			defer s.save()
		}
		return m.run(s, c)
	}
	if c.Store, err = c.Store.Clean(); err == nil && m.needs(byKey) {
		c.Key, err = cleanKey(c.Key)
	}
	if err == nil && m.needs(uploads) {
		call.Accepts = c.Store.MaxBytesPerEntry
		c.Metadata, err = blobMetadataShape.clean(c.Metadata)
	}
	return err
}

func (s *shelf) admit(c *api.BlobCall) (lifetime, error) {
	if s.upload.Size() > s.options.MaxBytesPerEntry {
		return lifetime{}, api.Errorf(api.CodeTooLarge, "the blob is larger than the store's maxBytesPerEntry, %d", s.options.MaxBytesPerEntry)
	}
	return newLifetime(s.now, c.TTLMs, s.options.DefaultTTLMs)
}

func registerBlob(s *shelf, c *api.BlobCall) (any, error) {
	life, err := s.admit(c)
	if err != nil {
		return nil, err
	}
	return nil, s.put(c.Key, life, c.Metadata)
}

func registerBlobIfAbsent(s *shelf, c *api.BlobCall) (any, error) {
	life, err := s.admit(c)
	if err != nil || s.stored(c.Key) != nil {
		return false, err
	}
	return true, s.put(c.Key, life, c.Metadata)
}

func lookupBlob(s *shelf, c *api.BlobCall) (any, error) {
	b := s.stored(c.Key)
	if b == nil || b.expired(s.now) {
		return nil, nil
	}
	info, err := s.describe(c.Key, b)
	if err != nil {
		return nil, err
	}
	answer := Answer{Blob: new(s.tx.Source(b.content))}
	answer.Value, err = json.Marshal(info)
	return answer, err
}

func listBlobs(s *shelf, c *api.BlobCall) (any, error) {
	list := listing{limit: unlimited, page: c.Page, advice: "pass page"}
	for key, b := range s.oldestFirst(list.scan(s.tx, s.prefix(tableBlobAges))) {
		if !b.expired(s.now) && !s.list(&list, key, b) {
			break
		}
	}
	return list.answer()
}

func (s *shelf) list(list *listing, key string, b *blob) bool {
	info, err := s.describe(key, b)
	list.err = err
	return list.add(info)
}

func deleteBlob(s *shelf, c *api.BlobCall) (any, error) {
	b := s.stored(c.Key)
	if b != nil {
		s.remove(c.Key, b)
	}
	return b != nil, nil
}

func deleteExpiredKey(s *shelf, c *api.BlobCall) (any, error) {
	b := s.stored(c.Key)
	if b == nil || !b.expired(s.now) {
		return nil, nil
	}
	defer s.remove(c.Key, b)
	return s.describe(c.Key, b)
}

func deleteExpired(s *shelf, _ *api.BlobCall) (any, error) {
	list := listing{limit: unlimited}
	for key, b := range s.oldestFirst(s.tx.Scan(s.prefix(tableBlobAges))) {
		if !b.expired(s.now) {
			continue
		} else if len(list.items) >= pageBytes {
			list.next = again
			break
		} else if !s.list(&list, key, b) {
			break
		}
		s.remove(key, b)
	}
	return list.answer()
}

func clearBlobs(s *shelf, _ *api.BlobCall) (any, error) {
	for key, b := range s.oldestFirst(s.tx.Scan(s.prefix(tableBlobAges))) {
		s.remove(key, b)
	}
	return nil, nil
}
