package kv

import (
	"bytes"
	"math/big"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

type keyedMethod = method[space, api.KeyedCall]

var keyedMethods = map[string]keyedMethod{
	"open":              {"open", reads, nothing[space, api.KeyedCall]},
	"register":          {"register", writes | byKey, register},
	"registerIfAbsent":  {"register", writes | byKey, registerIfAbsent},
	"add":               {"register", writes | byKey, add},
	"lookup":            {"lookup", byKey, lookup},
	"lookupMany":        {"lookup", reads, lookupMany},
	"observe":           {"lookup", byKey, observe},
	"compareAndApply":   {"register", writes | byKey, compareAndApply},
	"consume":           {"consume", writes | byKey, consume},
	"delete":            {"delete", writes | byKey, deleteEntry},
	"deleteIfEqual":     {"delete", writes | byKey, deleteIfEqual},
	"entries":           {"entries", reads, entries},
	"entriesInKeyRange": {"entries", reads, entriesInKeyRange},
	"count":             {"count", reads, count},
	"clear":             {"clear", writes, clearEntries},
	"moveEntriesFrom":   {"register", writes, moveEntriesFrom},
}

func prepareKeyed(call *Call, m keyedMethod, c *api.KeyedCall) (err error) {
	call.ClaimID = c.ClaimID
	if c.Intent.Operation == "delete" {
		call.operation = "delete"
	}
	call.run = func(in scope) (any, error) {
		s := in.space(c.Store)
		defer s.save()
		return m.run(s, c)
	}
	if c.Store, err = c.Store.Clean(); err == nil && m.needs(byKey) {
		c.Key, err = cleanKey(c.Key)
	}
	return err
}

func (s *space) newEntry(value jsontext.Value, ttlMs *int64) (e *entry, err error) {
	e = new(entry)
	if e.value, err = valueShape.clean(value); err != nil {
		return nil, err
	}
	if ttlMs != nil && s.options.Retention == api.Retained {
		return nil, api.Invalidf("entries of a retained store take no ttlMs")
	}
	e.lifetime, err = newLifetime(s.now, ttlMs, s.options.DefaultTTLMs)
	return e, err
}

func (s *space) register(key string, value jsontext.Value, ttlMs *int64) error {
	e, err := s.newEntry(value, ttlMs)
	if err != nil {
		return err
	}
	return s.put(key, e)
}

func register(s *space, c *api.KeyedCall) (any, error) {
	return nil, s.register(c.Key, c.Value, c.TTLMs)
}

func registerIfAbsent(s *space, c *api.KeyedCall) (any, error) {
	e, err := s.newEntry(c.Value, c.TTLMs)
	if err != nil || s.live(c.Key) != nil {
		return false, err
	}
	return true, s.put(c.Key, e)
}

func add(s *space, c *api.KeyedCall) (any, error) { return s.add(c.Key, c.Value, c.TTLMs) }

func lookup(s *space, c *api.KeyedCall) (any, error) { return s.value(c.Key) }

func observe(s *space, c *api.KeyedCall) (any, error) { return s.observe(c.Key) }

func count(s *space, _ *api.KeyedCall) (any, error) { return s.count(), nil }

func deleteEntry(s *space, c *api.KeyedCall) (any, error) { return s.remove(c.Key), nil }

func clearEntries(s *space, _ *api.KeyedCall) (any, error) {
	s.clear()
	return nil, nil
}

func consume(s *space, c *api.KeyedCall) (any, error) {
	value, err := s.value(c.Key)
	if value != nil {
		s.remove(c.Key)
	}
	return value, err
}

func deleteIfEqual(s *space, c *api.KeyedCall) (any, error) {
	expected, err := valueShape.clean(c.Expected)
	if err != nil || expected.Kind() == '{' || expected.Kind() == '[' {
		return nil, api.Invalidf("expected must be a string, number, boolean or null, of at most %d bytes", api.MaxValueBytes)
	}
	value, err := s.value(c.Key)
	if err != nil {
		return nil, err
	}
	return (bytes.Equal(value, expected) || sameNumber(value, expected)) && s.remove(c.Key), nil
}

// sameNumber takes 1, 1.0 and 10e-1 for equal, and tells apart big numbers that a float64 would not.
func sameNumber(a, b jsontext.Value) bool {
	number := func(value jsontext.Value) *big.Float {
		if value.Kind() != '0' || len(value) > maxDigits {
			return nil
		}
		parsed, _, _ := big.ParseFloat(string(value), 10, 4*maxDigits, big.ToNearestEven)
		return parsed
	}
	x, y := number(a), number(b)
	return x != nil && y != nil && x.Cmp(y) == 0
}
