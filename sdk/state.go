package sdk

import (
	"context"
	"iter"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// WriteOption changes one write to a keyed store or a blob store.
type WriteOption struct{ ttlMs *int64 }

// TTL has an entry expire, in place of its store's default.
func TTL(ttl time.Duration) WriteOption { return WriteOption{ttlMs: new(ttl.Milliseconds())} }

func ttlOf(options []WriteOption) (ttlMs *int64) {
	for _, option := range options {
		ttlMs = option.ttlMs
	}
	return ttlMs
}

// remember refuses a second set of limits for one store, since the two handles would evict each other's entries.
func (c *Client) remember(kind api.StateKind, retention, namespace string, options any) error {
	first, _ := c.stores.LoadOrStore([3]string{string(kind), retention, namespace}, options)
	if !reflect.DeepEqual(first, options) {
		return kind.Refusal("open", api.Invalidf("store %q is already open with other limits: use the same everywhere", namespace))
	}
	return nil
}

// stateMethod is a method of a kind of store.
type stateMethod struct {
	kind  api.StateKind
	name  string
	style callStyle
}

type callStyle uint8

const (
	// repeats is for a call that may be sent again after an unknown outcome: a
	// read, or a write that a token fences. Any other might undo a later write.
	repeats callStyle = 1 << iota
	// solo is for a call that is too slow or too large to share a batch.
	solo
	once callStyle = 0
)

func (m stateMethod) request(body any) request {
	r := post("/v1/state/"+string(m.kind)+"/"+m.name, body)
	r.repeatable = m.style&repeats != 0
	return r
}

func (m stateMethod) send(ctx context.Context, c *Client, body any) (api.StateAnswer, error) {
	if m.style&solo != 0 {
		return call[api.StateAnswer](ctx, c, m.request(body))
	}
	encoded, err := encode(&struct {
		Kind   api.StateKind `json:"kind"`
		Method string        `json:"method"`
		Body   any           `json:"body"`
	}{m.kind, m.name, body})
	if err != nil {
		return api.StateAnswer{}, err
	}
	return c.state.do(ctx, encoded, m.style&repeats != 0)
}

// valueOf decodes an answer's value, which is zero if it has none.
func valueOf[T any](answer api.StateAnswer, err error) (T, error) {
	value, _, err := optionalOf[T](answer, err)
	return value, err
}

func optionalOf[T any](answer api.StateAnswer, err error) (value T, found bool, _ error) {
	if err != nil {
		return value, false, err
	}
	return decodeStored[T](answer.Value)
}

func decodeStored[T any](stored jsontext.Value) (value T, found bool, _ error) {
	if stored == nil {
		return value, false, nil
	}
	if err := json.Unmarshal(stored, &value, api.Lenient); err != nil {
		return value, false, api.Invalidf("what is stored does not fit the store's Go type: %v", err)
	}
	return value, true, nil
}

func errorOf(_ api.StateAnswer, err error) error { return err }

// statePages yields a listing's items, a page at a time.
func statePages[T any](fetch func(*api.Page) (api.StateAnswer, error)) iter.Seq2[T, error] {
	return pages("", func(after string) ([]T, string, error) {
		answer, err := fetch(&api.Page{After: after, Limit: api.MaxBatch})
		items, err := valueOf[[]T](answer, err)
		return items, answer.Next, err
	})
}

// inSteps repeats a call that does a bounded part of its work, and adds up the rows that it changed.
func inSteps(step func() (api.StateAnswer, error)) (total int, _ error) {
	for {
		answer, err := step()
		changed, err := valueOf[int](answer, err)
		if total += changed; err != nil || answer.Next == "" {
			return total, err
		}
	}
}
