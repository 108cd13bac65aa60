package kv

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// entry is a keyed store's row.
type entry struct {
	lifetime
	value jsontext.Value
}

func (e *entry) Fields(c *pack.Codec) {
	e.lifetime.Fields(c)
	pack.Bytes(c, &e.value)
}

// spaceRow sums up a namespace, so that no write or count has to walk it.
type spaceRow struct {
	tally        // expired entries included
	due    int64 // no entry expires before this; 0 if none ever does
	trimTo int64 // the limit that eviction has yet to reach, or 0
}

func (r *spaceRow) Fields(c *pack.Codec) {
	r.tally.Fields(c)
	pack.Number(c, &r.due)
	pack.Number(c, &r.trimTo)
}

// space is a keyed store's namespace, for the length of one transaction.
// Whoever changes it calls save.
type space struct {
	place
	options    api.KeyedOptions
	row, saved spaceRow
	loaded     bool
	effort     int // spent on removals
}

func (s scope) space(options api.KeyedOptions) *space {
	name := options.Namespace
	if options.Retention == api.Retained {
		name = "@" + name // which no namespace starts with
	}
	return &space{place: place{s, name}, options: options}
}

func (s *space) summaryKey() store.Key { return ownedBy(tableSpaces, s.owner.Num).Text(s.name) }

func (s *space) dueKey(due int64) store.Key {
	return store.Table(tableDue).Int(due).Uint(s.owner.Num).Text(s.name)
}

// summary is read on first use, which spares a lookup the cost.
func (s *space) summary() *spaceRow {
	if !s.loaded {
		s.tx.Load(s.summaryKey(), &s.row)
		s.saved, s.loaded = s.row, true
	}
	return &s.row
}

func (s *space) save() {
	if s.row == s.saved {
		return
	} else if s.row.rows == 0 {
		s.row = spaceRow{}
	}
	s.saveSummary(s.summaryKey(), &s.row, s.row.rows)
	if s.row.due != s.saved.due && s.saved.due != 0 {
		s.tx.Delete(s.dueKey(s.saved.due))
	}
	if s.row.due != s.saved.due && s.row.due != 0 {
		s.tx.Set(s.dueKey(s.row.due), nil)
	}
	s.saved = s.row
}

// stored returns a key's entry, expired or not, or nil.
func (s *space) stored(key string) *entry {
	if e := new(entry); s.tx.Load(s.prefix(tableEntries).Text(key), e) {
		return e
	}
	return nil
}

// live returns a key's entry unless it is missing or expired.
func (s *space) live(key string) *entry {
	if e := s.stored(key); e != nil && !e.expired(s.now) {
		return e
	}
	return nil
}

// read is live for a caller that will look at the value.
func (s *space) read(key string) (*entry, error) {
	e := s.live(key)
	if e == nil {
		return nil, nil
	}
	return e, checkStored(key, e.value)
}

// value is the value that read finds, or nil.
func (s *space) value(key string) (jsontext.Value, error) {
	e, err := s.read(key)
	if e == nil || err != nil {
		return nil, err
	}
	return e.value, nil
}

// insert stores an entry under a key that has none.
func (s *space) insert(key string, e *entry) {
	s.summary().count(+1, int64(len(key)+len(e.value)))
	s.tx.Save(s.prefix(tableEntries).Text(key), e)
	s.tx.Set(s.prefix(tableAges).Int(e.createdAt).Text(key), nil)
	if e.expiresAt != 0 {
		s.tx.Set(s.prefix(tableExpiries).Int(e.expiresAt).Text(key), nil)
		s.visitBy(e.expiresAt)
	}
}

// remove deletes a key's entry, and reports whether there was a live one.
func (s *space) remove(key string) bool {
	e := s.stored(key)
	if e == nil {
		return false
	}
	s.effort += 1 + len(e.value)/bytesPerEffort
	s.summary().count(-1, int64(len(key)+len(e.value)))
	s.tx.Delete(s.prefix(tableEntries).Text(key))
	s.tx.Delete(s.prefix(tableAges).Int(e.createdAt).Text(key))
	if e.expiresAt != 0 {
		s.tx.Delete(s.prefix(tableExpiries).Int(e.expiresAt).Text(key))
	}
	return !e.expired(s.now)
}

func (s *space) clear() {
	*s.summary() = spaceRow{}
	for _, table := range []byte{tableEntries, tableAges, tableExpiries} {
		s.tx.DeletePrefix(s.prefix(table))
	}
}
