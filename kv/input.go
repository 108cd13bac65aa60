package kv

import (
	"bytes"
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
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

// shape is what one kind of stored JSON must fit.
type shape struct {
	name         string
	bytes, depth int
}

var (
	valueShape         = shape{"the value", api.MaxValueBytes, api.MaxValueDepth}
	blobMetadataShape  = shape{"the metadata", api.MaxBlobMetadataBytes, api.MaxValueDepth}
	payloadShape       = shape{"the payload", api.MaxPayloadBytes, api.MaxPayloadDepth}
	eventMetadataShape = shape{"the metadata", api.MaxPayloadBytes, api.MaxPayloadDepth}
)

// clean returns JSON in its shortest form, with its members in their order and its numbers as written.
func (s shape) clean(value jsontext.Value) (jsontext.Value, error) {
	if len(value) == 0 {
		return nil, api.Invalidf("%s is missing; any JSON will do, null included", s.name)
	}
	value, err := jsontext.AppendFormat(make([]byte, 0, len(value)), value, api.Lenient)
	switch {
	case err != nil:
		return nil, api.Invalidf("%s is not JSON: %v", s.name, err)
	case len(value) > s.bytes:
		return nil, api.Errorf(api.CodeTooLarge, "%s is %d bytes of JSON, and the most is %d: split it, or keep it as a blob's bytes", s.name, len(value), s.bytes)
	case s.tooDeep(value):
		return nil, api.Errorf(api.CodeTooLarge, "%s is nested more than %d deep", s.name, s.depth)
	}
	return value, nil
}

func (s shape) tooDeep(value jsontext.Value) bool {
	if bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= s.depth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for {
		if next := decoder.PeekKind(); decoder.StackDepth() > s.depth && next != ']' && next != '}' {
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

// unreadable explains a body that did not decode, in the wire's terms and not in Go's.
func unreadable(call *Call, err error) error {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok || wrong.GoType == nil {
		return api.Invalidf("the body is not valid JSON: %v", err)
	}
	if jsontext.Pointer("/store").Contains(wrong.JSONPointer) {
		call.operation = "open"
	}
	wanted := map[reflect.Kind]string{reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "an array", reflect.Struct: "an object"}
	return api.Invalidf("%s must be %s", cmp.Or(strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), "."), "the body"), cmp.Or(wanted[wrong.GoType.Kind()], "a whole number"))
}
