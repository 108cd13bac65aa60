package kv

import (
	"encoding/base64"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

var errBrowseCursor = api.Invalidf("after is not a cursor that this listing gave")

// Stores lists a page of the stores in which an owner has rows.
func Stores(tx *store.Tx, owner Owner, page api.Page) (list api.StoreList, err error) {
	// A cursor is the place of a kind in this list, and then the rest of a key.
	kinds := []struct {
		kind  api.StateKind
		table byte
	}{{api.KindKeyed, tableSpaces}, {api.KindBlob, tableBlobUse}, {api.KindQueue, tableQueues}}
	cursor, err := base64.RawURLEncoding.DecodeString(page.After)
	if err != nil {
		return list, errBrowseCursor
	} else if len(cursor) == 0 {
		cursor = []byte{0}
	}
	for i, from := cursor[0], string(cursor[1:]); int(i) < len(kinds); i, from = i+1, "" {
		prefix := ownedBy(kinds[i].table, owner.Num)
		for key, value := range tx.Range(prefix.Clone().Text(from), prefix.End()) {
			name := storeNamed(kinds[i].kind, key[len(prefix):])
			if name.Kind == api.KindBlob && name.Name == "" {
				continue // the sum of all its blob stores
			} else if len(list.Stores) == page.Size() {
				list.Next = base64.RawURLEncoding.EncodeToString(append([]byte{i}, key[len(prefix):]...))
				return list, nil
			}
			var t tally // which every summary starts with
			tx.Decode(value, &t)
			list.Stores = append(list.Stores, api.StoreSummary{StoreName: name, Rows: t.rows, Bytes: t.bytes})
		}
	}
	return list, nil
}

// storeNamed reads the end of a summary's key.
func storeNamed(kind api.StateKind, key []byte) api.StoreName {
	if kind == api.KindKeyed {
		name, retained := strings.CutPrefix(string(key), "@")
		return api.StoreName{Kind: kind, Name: name, Retained: retained}
	}
	name, _ := cutName(key)
	return api.StoreName{Kind: kind, Name: name}
}

// Browse lists a page of a store's rows, for an admin. It includes expired rows that are still stored.
func Browse(tx *store.Tx, owner Owner, query api.StoredQuery) (list api.StoredRows, err error) {
	p, table, describe := &place{scope{tx: tx, owner: owner}, query.Name}, tableEntries, describeEntry
	switch query.Kind {
	case api.KindKeyed:
		if query.Retained {
			p = &p.space(api.KeyedOptions{Namespace: query.Name, Retention: api.Retained}).place
		}
	case api.KindBlob:
		table, describe = tableBlobs, describeBlob
	case api.KindQueue:
		table, describe = tableEvents, describeEvent
	default:
		return list, api.Invalidf("kind %.40q is unknown: use keyed, blob or queue", query.Kind)
	}
	from, err := base64.RawURLEncoding.DecodeString(query.After)
	if err != nil {
		return list, errBrowseCursor
	}
	keyAt := len(p.prefix(table))
	for key, value := range tx.Range(p.prefix(table).Text(max(string(from), query.Prefix)), p.prefix(table).Text(query.Prefix).End()) {
		if len(list.Rows) == query.Size() {
			list.Next = base64.RawURLEncoding.EncodeToString(key[keyAt:])
			break
		}
		list.Rows = append(list.Rows, describe(p, string(key[keyAt:]), value))
	}
	return list, nil
}

func describeEntry(p *place, key string, stored []byte) api.StoredRow {
	var e entry
	p.tx.Decode(stored, &e)
	return previewed(key, e.value, int64(len(e.value)), e.lifetime)
}

func describeBlob(p *place, key string, stored []byte) api.StoredRow {
	var b blob
	p.tx.Decode(stored, &b)
	return previewed(key, p.tx.Get(p.prefix(tableMetadata).Text(key)), b.content.Size, b.lifetime)
}

func describeEvent(p *place, id string, stored []byte) api.StoredRow {
	var e event
	p.tx.Decode(stored, &e)
	row := previewed(id, (&queue{place: *p}).cargo(id).payload, e.bytes, lifetime{createdAt: e.updatedAt})
	row.Status = e.status.String()
	return row
}

func previewed(key string, value []byte, size int64, life lifetime) api.StoredRow {
	start := value[:min(len(value), api.MaxPreviewBytes)]
	return api.StoredRow{
		Key: key, Preview: strings.ToValidUTF8(string(start), ""), Cut: len(start) < len(value),
		Bytes: size, WrittenAt: life.createdAt, ExpiresAt: life.expiresAt,
	}
}
