package kv

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

func lookupMany(s *space, c *api.KeyedCall) (_ any, err error) {
	if err := checkLength("keys", c.Keys); err != nil {
		return nil, err
	}
	list := listing{limit: unlimited, advice: "ask for fewer keys"}
	for _, key := range c.Keys {
		if key, err = cleanKey(key); err != nil {
			return nil, err
		}
		value, err := s.value(key)
		problem, _ := errors.AsType[*api.Error](api.KindKeyed.Refusal("lookup", err))
		if !list.add(api.LookedUp{OK: err == nil, Value: value, Error: problem}) {
			break
		}
	}
	return list.answer()
}

func checkLength[T any](name string, items []T) error {
	if items == nil || len(items) > api.MaxKeysPerCall {
		return api.Invalidf("%s must be an array of at most %d items", name, api.MaxKeysPerCall)
	}
	return nil
}

func entries(s *space, c *api.KeyedCall) (any, error) {
	list := listing{limit: unlimited, page: c.Page, advice: "pass page, or use entriesInKeyRange"}
	prefix := s.prefix(tableAges)
	for indexed := range list.scan(s.tx, prefix) {
		if _, key := timed(indexed, prefix); !s.list(&list, key, s.stored(key)) {
			break
		}
	}
	return list.answer()
}

func entriesInKeyRange(s *space, c *api.KeyedCall) (any, error) {
	r, scan := c.Range, s.tx.Range
	switch r.Order {
	case "", "asc":
	case "desc":
		scan = s.tx.Reverse
	default:
		return nil, api.Invalidf("range.order must be asc or desc, not %.40q", r.Order)
	}
	if r.Start >= r.End {
		return nil, api.Invalidf("range.keyStartInclusive must sort before range.keyEndExclusive")
	}
	if err := api.CheckRange("range.limit", &r.Limit, api.MaxSafeInteger); err != nil {
		return nil, err
	}

	list := listing{limit: r.Limit, advice: "lower range.limit"}
	prefix := s.prefix(tableEntries)
	for key, value := range scan(prefix.Clone().Text(r.Start), prefix.Clone().Text(r.End)) {
		var e entry
		if !s.tx.Decode(value, &e) || !s.list(&list, string(key[len(prefix):]), &e) {
			break
		}
	}
	return list.answer()
}

// list adds an entry if it is live, and reports whether the listing takes more.
func (s *space) list(list *listing, key string, e *entry) bool {
	if e == nil || e.expired(s.now) {
		return true
	}
	list.err = checkStored(key, e.value)
	return list.add(api.KeyedEntry[jsontext.Value]{Key: key, Value: e.value, CreatedAt: e.createdAt, ExpiresAt: e.expiresAt})
}

func moveEntriesFrom(target *space, c *api.KeyedCall) (any, error) {
	if c.Store.Retention != api.Retained {
		return nil, api.Invalidf("entries can be moved only into a retained store")
	}
	namespace, err := api.CleanNamespace(c.Namespace)
	if err := cmp.Or(err, checkLength("entries", c.Entries)); err != nil {
		return nil, err
	}
	source := target.space(api.KeyedOptions{Namespace: namespace})
	defer source.save()

	moved, bytes := 0, 0
	sources, targets := map[string]bool{}, map[string]bool{}
	for _, move := range c.Entries {
		from, badSource := cleanKey(move.SourceKey)
		to, badTarget := cleanKey(move.TargetKey)
		if err := cmp.Or(badSource, badTarget); err != nil {
			return nil, err
		} else if sources[from] || targets[to] {
			return nil, api.Invalidf("the move from %q to %q repeats a key of an earlier one", from, to)
		}
		sources[from], targets[to] = true, true

		e := source.live(from)
		if e == nil {
			continue
		} else if e.expiresAt != 0 {
			return nil, api.Invalidf("%q has a TTL, so it cannot move to a retained store", from)
		} else if bytes += len(e.value); bytes > api.MaxListBytes {
			return nil, api.Errorf(api.CodeTooLarge, "one call moves at most %d MiB of values: move fewer at a time", api.MaxListBytes>>20)
		}
		source.remove(from)
		if target.stored(to) == nil {
			target.insert(to, e)
		}
		moved++
	}
	return moved, nil
}
