package kv

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// lastDate is the last time that JavaScript's Date can hold.
const lastDate = 8_640_000_000_000_000

func cleanKey(key string) (string, error) { return cleanName("a key", key, api.MaxKeyBytes) }

func cleanName(what, name string, most int) (string, error) {
	if name = api.TrimName(name); name == "" || len(name) > most {
		return "", api.Invalidf("%s has 1 to %d bytes after trimming; this one has %d", what, most, len(name))
	}
	return name, nil
}

// cleanValue returns JSON in its shortest form, with its members in their order and its numbers as written.
func cleanValue(what string, value jsontext.Value, most int) (jsontext.Value, error) {
	if len(value) == 0 {
		return nil, api.Invalidf("%s is missing; any JSON will do, null included", what)
	}
	value, err := jsontext.AppendFormat(make([]byte, 0, len(value)), value, api.Lenient)
	switch {
	case err != nil:
		return nil, api.Invalidf("%s is not JSON: %v", what, err)
	case len(value) > most:
		return nil, api.Errorf(api.CodeTooLarge, "%s is %d bytes of JSON, and the most is %d: split it, or keep it as a blob's bytes", what, len(value), most)
	case tooDeep(value):
		return nil, api.Errorf(api.CodeTooLarge, "%s is nested more than %d deep", what, api.MaxValueDepth)
	}
	return value, nil
}

func tooDeep(value jsontext.Value) bool {
	if bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= api.MaxValueDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for {
		if next := decoder.PeekKind(); decoder.StackDepth() > api.MaxValueDepth && next != ']' && next != '}' {
			return true
		}
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
}

// newLifetime starts a row's life now.
func newLifetime(now int64, ttlMs, defaultMs *int64) (lifetime, error) {
	if ttlMs = cmp.Or(ttlMs, defaultMs); ttlMs == nil {
		return lifetime{createdAt: now}, nil
	}
	return lifetime{createdAt: now, expiresAt: now + *ttlMs}, api.CheckRange("ttlMs", ttlMs, lastDate-now)
}

// checkStored refuses JSON that has been damaged since it was written.
func checkStored(key string, value jsontext.Value) error {
	if !value.IsValid() {
		return api.Errorf(api.CodeInternal, "what is stored under %q is not JSON: overwrite or delete it", key)
	}
	return nil
}
