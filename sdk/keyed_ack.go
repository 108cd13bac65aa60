package sdk

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

// Staged makes changes to a keyed store that commit with a job's ack, and so
// take effect exactly once however often the work is retried.
type Staged[T any] struct {
	store *Keyed[T]
	job   *Job
}

// OnAck returns the store's changes that commit with the job's ack. Until then no read sees them.
func (s *Keyed[T]) OnAck(job *Job) Staged[T] { return Staged[T]{s.WithClaim(job.ClaimID), job} }

func (s Staged[T]) stage(write api.Write, value T, options []WriteOption) (err error) {
	write.Store, write.TTLMs = s.store.options, ttlOf(options)
	if write.Value, err = encodeStored(api.KindKeyed, "register", value); err == nil {
		s.job.Write(write)
	}
	return err
}

// Register stages a write.
func (s Staged[T]) Register(key string, value T, options ...WriteOption) error {
	return s.stage(api.Write{Op: api.OpRegister, Key: key}, value, options)
}

// Add stages an addition, as [Keyed.Add] makes one. Additions never conflict, so they suit a counter that workers share.
func (s Staged[T]) Add(key string, amount T, options ...WriteOption) error {
	return s.stage(api.Write{Op: api.OpAdd, Key: key}, amount, options)
}

// Delete stages a deletion.
func (s Staged[T]) Delete(key string) {
	s.job.Write(api.Write{Store: s.store.options, Op: api.OpDelete, Key: key})
}

// Update reads an entry and stages what change makes of it; it must be the
// job's first change to that key. If the entry changes before the ack, the
// worker reads it and calls change again, so change must have no effects.
func (s Staged[T]) Update(ctx context.Context, key string, change func(old T, found bool) (T, error), options ...WriteOption) error {
	return s.job.derive(ctx, func(ctx context.Context) (api.Write, error) {
		current, err := s.store.Observe(ctx, key)
		if err != nil {
			return api.Write{}, err
		}
		next, err := change(current.Value, current.Found)
		if err != nil {
			return api.Write{}, err
		}
		encoded, err := encodeStored(api.KindKeyed, "register", next)
		return api.Write{Store: s.store.options, Op: api.OpRegister, Key: key, Value: encoded, TTLMs: ttlOf(options), Comparison: current.Comparison}, err
	})
}

// derivation works out a write from what is stored now.
type derivation func(context.Context) (api.Write, error)

func (j *Job) derive(ctx context.Context, how derivation) error {
	write, err := how(ctx)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.derived == nil {
		j.derived = map[int]derivation{}
	}
	j.derived[len(j.writes)] = how
	j.writes = append(j.writes, write)
	return nil
}

// rederive works the derived writes out again after a conflict, and reports
// whether the ack is worth repeating. If not, the handler runs again.
func (j *Job) rederive(ctx context.Context) (changed bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer func() { _ = recover() }() // the handler's next run meets the same panic, and reports it
	fresh := false
	for i, how := range j.derived {
		write, err := how(ctx)
		if err != nil {
			return false
		}
		fresh = fresh || write.Comparison != j.writes[i].Comparison
		j.writes[i] = write
	}
	return fresh
}
