package store

import (
	"cmp"
	"sync"
)

// recentBytes is the size of one generation of recalled content.
const recentBytes = 8 << 20

// recent holds inline content that was just read, since each consumer of a session soon reads it too.
type recent struct {
	mu    sync.Mutex
	byKey generations[[2]uint64, *recalled]
	bytes int64 // in byKey.newer
}

type recalled struct {
	once sync.Once
	data []byte
	err  error
}

func (r *recent) find(c Content) *recalled {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]uint64{c.term, c.serial}
	if found := cmp.Or(r.byKey.newer[key], r.byKey.older[key]); found != nil {
		return found
	}
	if r.bytes += c.Size + cellBytes; r.bytes > recentBytes || r.byKey.newer == nil {
		r.byKey.age()
		r.bytes = 0
	}
	r.byKey.newer[key] = new(recalled)
	return r.byKey.newer[key]
}

// Recall is the Bytes of inline content, from memory if it was read of late. They are shared.
// The transaction must be a view. Content that has been dropped may give an error.
func (w *Writer) Recall(view *Tx, c Content) ([]byte, error) {
	r := w.content.recent.find(c)
	r.once.Do(func() {
		var packed []byte
		if packed, r.err = lend(view.view, c.inlineKey()); r.err == nil {
			r.data, r.err = Source{c, packed}.Bytes()
		}
	})
	return r.data, r.err
}
