package store

import (
	"iter"
	"slices"
	"strings"
)

const (
	generationBytes = 4 << 20
	cellBytes       = 128 // what a cell and its place in a map take
)

// cell is one row as the writer knows it.
type cell struct {
	key    string
	listed bool // in group.changed
	cellState
}

func byKey(a, b *cell) int { return strings.Compare(a.key, b.key) }

// inKeyOrder sorts each table by itself, since most are written in order, and then take one pass.
func inKeyOrder(cells []*cell) iter.Seq[*cell] {
	var tables [256][]*cell
	for _, c := range cells {
		tables[c.key[0]] = append(tables[c.key[0]], c)
	}
	return func(yield func(*cell) bool) {
		for _, table := range &tables {
			slices.SortFunc(table, byKey)
			for _, c := range table {
				if !yield(c) {
					return
				}
			}
		}
	}
}

type cellState struct {
	value   []byte // nil for an absent row
	known   bool
	written bool
}

// cells holds the rows of the open group and of the one before it. Nothing else changes
// Pebble, so it also keeps those of earlier groups: a claim is leased and acked soon after it is made.
type cells struct {
	// An index is written and scanned but never read by key. Its rows pass with their group.
	passing, kept generations[string, *cell]
	read, cached  [256]bool // by table; cached follows read between groups
	bytes         int       // in kept.newer
}

// generations are two, so that what they hold is forgotten in bulk.
type generations[K comparable, V any] struct{ newer, older map[K]V }

func (g *generations[K, V]) age() { g.newer, g.older = make(map[K]V, len(g.newer)), g.newer }

func (cs *cells) find(key Key) *cell {
	home, cached := &cs.passing, cs.cached[key[0]]
	if cached {
		home = &cs.kept
	}
	c := home.newer[string(key)]
	if c != nil {
		return c
	}
	if c = home.older[string(key)]; c == nil {
		c = &cell{key: string(key)}
	}
	if cached {
		cs.bytes += cellBytes + len(key) + len(c.value)
	}
	if home.newer == nil {
		home.newer = map[string]*cell{}
	}
	home.newer[c.key] = c
	return c
}

func (cs *cells) noteRead(key Key) { cs.read[key[0]] = true }

// endGroup follows a group that wrote so many bytes, and perhaps deleted rows that it did not name.
// It reports whether find has lost sight of some of that group's changes.
func (cs *cells) endGroup(written int, dropped bool) (lost bool) {
	if dropped || cs.cached != cs.read {
		*cs = cells{read: cs.read, cached: cs.read}
		return true
	}
	if cs.bytes += written; cs.bytes > generationBytes {
		cs.kept.age()
		cs.bytes = 0
	}
	cs.passing.age()
	return false
}
