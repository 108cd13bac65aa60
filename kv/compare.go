package kv

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

// A comparison is a digest of where an entry lives, then one of what it holds.
const digestLength = 32

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:digestLength/2])
}

func (s *space) observe(key string) (api.Observation, error) {
	e, err := s.read(key)
	address := digest(s.prefix(tableEntries).Name(s.owner.ID).Text(key))
	if e == nil {
		return api.Observation{Comparison: address + digest(nil)}, nil
	}
	return api.Observation{Value: e.value, Comparison: address + digest(pack.Encode(e))}, err
}

// compare observes a key afresh, and refuses a comparison that was made for another.
func (s *space) compare(key, comparison string) (current api.Observation, err error) {
	current, err = s.observe(key)
	if len(comparison) != 2*digestLength || !strings.HasPrefix(comparison, current.Comparison[:digestLength]) {
		return current, api.Invalidf("the comparison did not come from observing %q in this store", key)
	}
	return current, err
}

func compareAndApply(s *space, c *api.KeyedCall) (_ any, err error) {
	var next *entry
	switch intent := c.Intent; intent.Operation + "/" + intent.Action {
	case "update/set":
		next, err = s.newEntry(intent.Value, intent.TTLMs)
	case "update/keep", "delete/delete", "delete/keep":
	default:
		err = api.Invalidf("an intent is operation update with action set or keep, or operation delete with action delete or keep")
	}
	if err != nil {
		return nil, err
	}

	current, err := s.compare(c.Key, c.Comparison)
	switch {
	case api.CodeOf(err) == api.CodeInternal && c.Intent.Operation == "update":
		return nil, api.KindKeyed.Refusal("lookup", err) // as OpenClaw reports it
	case err != nil:
		return nil, err
	case current.Comparison != c.Comparison:
		return api.Compared{Status: api.Conflicted, Current: current}, nil
	case next != nil:
		return api.Compared{Status: api.Applied}, s.put(c.Key, next)
	case c.Intent.Action == "delete" && s.remove(c.Key):
		return api.Compared{Status: api.Applied}, nil
	}
	return api.Compared{Status: api.Unchanged}, nil
}
