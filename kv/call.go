package kv

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

// Call is a state call that has been read from the wire, and is ready for a transaction.
type Call struct {
	ClaimID string // the lease that the caller must check in the same transaction, if any
	Writes  bool   // it needs an update; a view will do for any other
	WaitMs  int64  // how long it may be run again while its Answer is Waiting
	Wakes   bool   // it may be what a waiting call waits for

	// ReapFrom is the time before which no drain's lease counts as lapsed. The caller may set it.
	ReapFrom int64

	Streams bool // a blob's bytes follow the call or its answer

	// Accepts is the most bytes that a blob may have, for a call that stores one.
	// The caller puts them, or one more to have them refused, into Upload.
	Accepts int64
	Upload  *store.Upload

	kind      api.StateKind
	operation string
	run       func(scope) (any, error)
}

// Answer is the result of a Call.
type Answer struct {
	api.StateAnswer
	Blob *store.Source // the bytes that follow a blob's description

	// Waiting says that what the caller waits for has not happened. It may
	// with the next write to a queue, or at WakeAt if that is not zero.
	Waiting bool
	WakeAt  int64
}

// access is what a method needs.
type access uint8

const (
	writes access = 1 << iota
	byKey         // it names one key, or one event
	uploads
	downloads
	waits
	reads access = 0
)

// method is one method of the store S, whose calls are C. Its function returns
// an Answer, or a value to encode as one, or nil for none.
type method[S, C any] struct {
	operation string // as errors name it
	access    access
	run       func(*S, *C) (any, error)
}

func (m method[S, C]) needs(a access) bool { return m.access&a != 0 }

// Parse reads a call, and checks its store's options and its key.
func Parse(kind api.StateKind, name string, body []byte) (*Call, error) {
	call := &Call{kind: kind}
	var err error
	switch kind {
	case api.KindKeyed:
		err = parse(call, keyedMethods, name, body, prepareKeyed)
	case api.KindBlob:
		err = parse(call, blobMethods, name, body, prepareBlob)
	case api.KindQueue:
		err = parse(call, queueMethods, name, body, prepareQueue)
	default:
		err = api.Errorf(api.CodeNotFound, "there is no kind of store %.40q: there are keyed, blob and queue", kind)
	}
	return call, kind.Refusal(call.operation, err)
}

func parse[S, C any](call *Call, methods map[string]method[S, C], name string, body []byte, prepare func(*Call, method[S, C], *C) error) error {
	m, found := methods[name]
	if !found {
		return api.Errorf(api.CodeNotFound, "a %s store has no method %.40q: it has %s", call.kind, name, strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
	}
	call.operation, call.Writes, call.Streams = m.operation, m.needs(writes), m.needs(uploads|downloads)
	wire := new(C)
	if err := json.Unmarshal(body, wire, api.Lenient); err != nil {
		return unreadable(call, err)
	}
	return prepare(call, m, wire)
}

// Run makes the call. It may be run again if it does not write.
func (c *Call) Run(tx *store.Tx, owner Owner, now int64) (answer Answer, err error) {
	if err := owner.check(c.kind); err != nil {
		return answer, err
	}
	result, err := c.run(scope{tx, owner, now})
	if err != nil {
		return answer, c.kind.Refusal(c.operation, err)
	}
	switch result := result.(type) {
	case nil:
	case Answer:
		answer = result
	case jsontext.Value:
		answer.Value = result
	default:
		answer.Value, err = json.Marshal(result)
	}
	return answer, err
}

// nothing is the method open: Parse has checked the options, and nothing is stored until a write.
func nothing[S, C any](*S, *C) (any, error) { return nil, nil }
