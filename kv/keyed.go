package kv

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

func (s *space) newEntry(value jsontext.Value, ttlMs *int64) (e *entry, err error) {
	e = new(entry)
	if e.value, err = cleanValue("the value", value, api.MaxValueBytes); err != nil {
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
