package kv

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/store"
)

// blob is a blob store's row.
type blob struct {
	lifetime
	content  store.Content
	metadata jsontext.Value
}

func (b *blob) Fields(c *store.Codec) {
	b.lifetime.Fields(c)
	b.content.Fields(c)
	store.Bytes(c, &b.metadata)
}
