package store

import "time"

// Observer hears how many updates a group held, and how long it took to reach
// the disk. It runs on the writer's goroutine, so it must not block.
type Observer func(updates int, took time.Duration)

// Observe has an observer told of each group that changes something, from now on.
func (w *Writer) Observe(observer Observer) { w.observer.Store(&observer) }

// flushObserved is flush for a group of requests.
func (w *Writer) flushObserved(requests []*request) error {
	observer := w.observer.Load()
	if observer == nil || w.group.size == 0 {
		return w.flush()
	}
	began, updates := time.Now(), 0
	if err := w.flush(); err != nil {
		return err
	}
	for _, r := range requests {
		updates += len(r.updates)
	}
	(*observer)(updates, time.Since(began))
	return nil
}
