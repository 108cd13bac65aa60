package sdk

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

// Observation is an entry, or its absence, as it was at one instant.
type Observation[T any] struct {
	Value      T
	Found      bool
	Comparison string
}

func observed[T any](wire api.Observation) (o Observation[T], err error) {
	o.Comparison = wire.Comparison
	o.Value, o.Found, err = decodeStored[T](wire.Value)
	return o, err
}

// Observe reads an entry for CompareAndApply.
func (s *Keyed[T]) Observe(ctx context.Context, key string) (Observation[T], error) {
	wire, err := valueOf[api.Observation](s.send(ctx, "observe", repeats, api.KeyedCall{Key: key}))
	if err != nil {
		return Observation[T]{}, err
	}
	return observed[T](wire)
}

// Intent is what to do with an entry that is still as observed. The zero Intent keeps it.
type Intent[T any] struct {
	Set    *T
	Delete bool
}

// Compared is the result of CompareAndApply.
type Compared[T any] struct {
	Status  string         // api.Applied, api.Unchanged or api.Conflicted
	Current Observation[T] // after a conflict
}

// CompareAndApply acts on an entry unless it has changed since it was observed.
func (s *Keyed[T]) CompareAndApply(ctx context.Context, key, comparison string, intent Intent[T], options ...WriteOption) (result Compared[T], err error) {
	wire := api.Intent{Operation: "update", Action: "keep"}
	switch {
	case intent.Set != nil && intent.Delete:
		err = api.KindKeyed.Refusal("register", api.Invalidf("an intent cannot both set and delete"))
	case intent.Set != nil:
		wire.Action, wire.TTLMs = "set", ttlOf(options)
		wire.Value, err = encodeStored(api.KindKeyed, "register", intent.Set)
	case intent.Delete:
		wire = api.Intent{Operation: "delete", Action: "delete"}
	}
	if err != nil {
		return result, err
	}
	answer, err := valueOf[api.Compared](s.send(ctx, "compareAndApply", once, api.KeyedCall{Key: key, Comparison: comparison, Intent: wire}))
	if err != nil {
		return result, err
	}
	result.Status = answer.Status
	result.Current, err = observed[T](answer.Current)
	return result, err
}

// Update replaces an entry with what change makes of it, and returns that. After
// a conflict, and only then, it calls change again, so change must have no effects.
// An error from change leaves the entry as it is.
func (s *Keyed[T]) Update(ctx context.Context, key string, change func(old T, found bool) (T, error), options ...WriteOption) (next T, err error) {
	current, err := s.Observe(ctx, key)
	for err == nil {
		if next, err = change(current.Value, current.Found); err != nil {
			break
		}
		var result Compared[T]
		if result, err = s.CompareAndApply(ctx, key, current.Comparison, Intent[T]{Set: &next}, options...); result.Status == api.Applied {
			return next, nil
		}
		current = result.Current
	}
	return *new(T), err
}
