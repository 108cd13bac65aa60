package sdk

import (
	"context"
	"iter"

	"github.com/postlude-dev/postlude/api"
)

// Keyed is a plugin's store of values of type T, kept as JSON. It is safe for
// concurrent use. A write returns once it is on disk, and is not repeated after
// OUTCOME_UNKNOWN.
type Keyed[T any] struct {
	client  *Client
	options api.KeyedOptions
	claimID string
}

// OpenKeyed checks a store's options and returns its handle, without calling the gateway.
func OpenKeyed[T any](c *Client, options api.KeyedOptions) (*Keyed[T], error) {
	options, err := options.Clean()
	if err == nil {
		err = c.remember(api.KindKeyed, options.Retention, options.Namespace, options)
	}
	if err != nil {
		return nil, err
	}
	// Every call carries the options, so it goes without the defaults.
	if options.Retention == api.Bounded {
		options.Retention = ""
	}
	return &Keyed[T]{client: c, options: options}, nil
}

// WithClaim returns a view whose calls fail with STALE_CLAIM unless that lease is still held.
func (s *Keyed[T]) WithClaim(claimID string) *Keyed[T] {
	return &Keyed[T]{client: s.client, options: s.options, claimID: claimID}
}

func (s *Keyed[T]) send(ctx context.Context, method string, style callStyle, c api.KeyedCall) (api.StateAnswer, error) {
	c.Store, c.ClaimID = s.options, s.claimID
	return stateMethod{api.KindKeyed, method, style}.send(ctx, s.client, &c)
}

func (s *Keyed[T]) write(ctx context.Context, method, key string, value T, options []WriteOption) (api.StateAnswer, error) {
	encoded, err := encodeStored(api.KindKeyed, "register", value)
	if err != nil {
		return api.StateAnswer{}, err
	}
	return s.send(ctx, method, once, api.KeyedCall{Key: key, Value: encoded, TTLMs: ttlOf(options)})
}

func encodeStored(kind api.StateKind, operation string, value any) ([]byte, error) {
	encoded, err := encode(value)
	return encoded, kind.Refusal(operation, err)
}

// Register writes an entry, and renews its age and its expiry.
func (s *Keyed[T]) Register(ctx context.Context, key string, value T, options ...WriteOption) error {
	return errorOf(s.write(ctx, "register", key, value, options))
}

// RegisterIfAbsent writes an entry unless a live one exists, and reports whether it did.
func (s *Keyed[T]) RegisterIfAbsent(ctx context.Context, key string, value T, options ...WriteOption) (bool, error) {
	return valueOf[bool](s.write(ctx, "registerIfAbsent", key, value, options))
}

// Add adds to an entry and returns the total. T is a number, or a struct or map of numbers and such.
func (s *Keyed[T]) Add(ctx context.Context, key string, amount T, options ...WriteOption) (T, error) {
	return valueOf[T](s.write(ctx, "add", key, amount, options))
}

// Lookup returns an entry's value, unless it is missing or expired.
func (s *Keyed[T]) Lookup(ctx context.Context, key string) (value T, found bool, err error) {
	return optionalOf[T](s.send(ctx, "lookup", repeats, api.KeyedCall{Key: key}))
}

// LookedUp is what LookupMany found under one key.
type LookedUp[T any] struct {
	Value T
	Found bool
	Err   error // the stored value is corrupt, or does not fit T
}

// LookupMany reads keys at one instant, and answers in their order.
func (s *Keyed[T]) LookupMany(ctx context.Context, keys []string) ([]LookedUp[T], error) {
	items, err := valueOf[[]api.LookedUp](s.send(ctx, "lookupMany", repeats|solo, api.KeyedCall{Keys: append([]string{}, keys...)}))
	if err != nil {
		return nil, err
	}
	results := make([]LookedUp[T], len(items))
	for i, item := range items {
		if r := &results[i]; item.Error != nil {
			r.Err = item.Error
		} else {
			r.Value, r.Found, r.Err = decodeStored[T](item.Value)
		}
	}
	return results, nil
}

// Consume reads and deletes an entry in one step.
func (s *Keyed[T]) Consume(ctx context.Context, key string) (value T, found bool, err error) {
	return optionalOf[T](s.send(ctx, "consume", once, api.KeyedCall{Key: key}))
}

// Delete reports whether it removed a live entry.
func (s *Keyed[T]) Delete(ctx context.Context, key string) (bool, error) {
	return valueOf[bool](s.send(ctx, "delete", once, api.KeyedCall{Key: key}))
}

// DeleteIfEqual is Delete for an entry that equals a string, number, boolean or null.
func (s *Keyed[T]) DeleteIfEqual(ctx context.Context, key string, expected T) (bool, error) {
	encoded, err := encodeStored(api.KindKeyed, "delete", expected)
	if err != nil {
		return false, err
	}
	return valueOf[bool](s.send(ctx, "deleteIfEqual", once, api.KeyedCall{Key: key, Expected: encoded}))
}

// Entries yields the live entries, least recently written first. It reads in
// pages, so one that is written meanwhile may come again at the end.
func (s *Keyed[T]) Entries(ctx context.Context) iter.Seq2[api.KeyedEntry[T], error] {
	return statePages[api.KeyedEntry[T]](func(page *api.Page) (api.StateAnswer, error) {
		return s.send(ctx, "entries", repeats|solo, api.KeyedCall{Page: page})
	})
}

// EntriesInKeyRange returns live entries in the order of their keys.
func (s *Keyed[T]) EntriesInKeyRange(ctx context.Context, keys api.KeyRange) ([]api.KeyedEntry[T], error) {
	return valueOf[[]api.KeyedEntry[T]](s.send(ctx, "entriesInKeyRange", repeats|solo, api.KeyedCall{Range: keys}))
}

// Count returns the number of live entries.
func (s *Keyed[T]) Count(ctx context.Context) (int, error) {
	return valueOf[int](s.send(ctx, "count", repeats, api.KeyedCall{}))
}

// Clear deletes every entry.
func (s *Keyed[T]) Clear(ctx context.Context) error {
	return errorOf(s.send(ctx, "clear", once, api.KeyedCall{}))
}

// MoveEntriesFrom moves entries of a bounded namespace into this retained store
// in one step, and returns how many it took. A target that exists stays as it is.
func (s *Keyed[T]) MoveEntriesFrom(ctx context.Context, namespace string, moves []api.Move) (int, error) {
	return valueOf[int](s.send(ctx, "moveEntriesFrom", solo, api.KeyedCall{Namespace: namespace, Entries: append([]api.Move{}, moves...)}))
}
