package store

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/postlude-dev/postlude/internal/pause"
)

const (
	// slowHeap is how many deleted rows cost a scan some milliseconds.
	slowHeap = 50_000
	// heapRest makes the compaction of heaps at most a tenth of the time.
	heapRest = 9
)

// heaps are the places where scans have had to step over many deleted rows.
//
// Pebble can compact wherever those are dense. But that is always so in the
// index of claims, which it would then rewrite at every flush, for no reader's gain.
type heaps struct {
	mu      sync.Mutex
	byTable map[byte]heap
}

type heap struct{ start, end Key }

func (h *heaps) note(start, end Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.byTable[start[0]]; ok {
		start = slices.MinFunc([]Key{start, known.start}, compareKeys)
		end = slices.MaxFunc([]Key{end, known.end}, compareKeys)
	} else if h.byTable == nil {
		h.byTable = map[byte]heap{}
	}
	h.byTable[start[0]] = heap{start.Clone(), end.Clone()}
}

func compareKeys(a, b Key) int { return bytes.Compare(a, b) }

func (h *heaps) take() (noted map[byte]heap) {
	h.mu.Lock()
	defer h.mu.Unlock()
	noted, h.byTable = h.byTable, nil
	return noted
}

// clearHeaps compacts the heaps that have been noted, and then rests.
func (s *Store) clearHeaps(ctx context.Context) error {
	began := time.Now()
	for _, h := range s.heaps.take() {
		if !s.hasRoom() {
			break
		} else if err := s.db.Compact(ctx, h.start, h.end, false); err != nil {
			return err
		}
	}
	pause.For(ctx, heapRest*time.Since(began))
	return nil
}
