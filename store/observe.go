package store

import "time"

// Observer hears how many updates a group held, and how long it took to reach
// the disk. The next group waits for it, so it must not block.
type Observer func(updates int, took time.Duration)

// Observe has an observer told of each group that changes something, from now on.
func (w *Writer) Observe(observer Observer) { w.observer.Store(&observer) }

// flushObserved is flush, with a word to the observer.
func (w *Writer) flushObserved(group sealed) error {
	observer := w.observer.Load()
	if observer == nil || group.batch.Empty() {
		return w.flush(group)
	}
	began, updates := time.Now(), 0
	if err := w.flush(group); err != nil {
		return err
	}
	for _, r := range group.requests {
		updates += len(r.updates)
	}
	(*observer)(updates, time.Since(began))
	return nil
}
