package store

import "slices"

const (
	// deepHeap is how many deleted rows a scan must pass before its prefix gets a floor.
	deepHeap  = 16
	maxFloors = 50_000
)

// floors remember where the live rows under a prefix begin.
//
// Pebble keeps a deleted row until a compaction, and a scan steps over each.
// A queue deletes from its front, so without a floor, finding its head would
// cost more with every row that has passed through.
type floors struct {
	below   map[string]string // no live row under the prefix sorts before this key
	lengths map[byte][]int    // of the prefixes that have a floor, by table
}

func (f *floors) get(prefix Key) (floor string, ok bool) {
	floor, ok = f.below[string(prefix)]
	return floor, ok
}

func (f *floors) raise(prefix, floor Key) {
	if f.below == nil || len(f.below) > maxFloors {
		*f = floors{below: map[string]string{}, lengths: map[byte][]int{}}
	}
	f.below[string(prefix)] = string(floor)
	if table := prefix[0]; !slices.Contains(f.lengths[table], len(prefix)) {
		f.lengths[table] = append(f.lengths[table], len(prefix))
	}
}

// lower makes room for a row that has come alive.
func (f *floors) lower(key string) {
	for _, length := range f.lengths[key[0]] {
		if length <= len(key) && key < f.below[key[:length]] {
			f.below[key[:length]] = key
		}
	}
}
