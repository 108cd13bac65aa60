package store

const (
	generationBytes = 8 << 20
	cellBytes       = 128 // what a cell and its place in a map take
)

// cell is one row as the writer knows it.
type cell struct {
	key    string
	listed bool // in group.changed
	cellState
}

type cellState struct {
	value   []byte // nil for an absent row
	known   bool
	written bool
}

// cells holds the open group's rows. Nothing else changes Pebble, so it also
// keeps those of earlier groups: a claim is leased and acked soon after it is made.
type cells struct {
	// An index is written and scanned but never read by key. Its rows pass with their group.
	passing      map[string]*cell
	read, cached [256]bool // by table; cached follows read between groups

	newer, older map[string]*cell // two generations, so that the cache forgets in bulk
	bytes        int              // in newer
}

func (cs *cells) find(key Key) *cell {
	home, cached := &cs.passing, cs.cached[key[0]]
	if cached {
		home = &cs.newer
	}
	c := (*home)[string(key)]
	if c != nil {
		return c
	}
	if cached {
		c = cs.older[string(key)]
	}
	if c == nil {
		c = &cell{key: string(key)}
	}
	if cached {
		cs.bytes += cellBytes + len(key) + len(c.value)
	}
	if *home == nil {
		*home = map[string]*cell{}
	}
	(*home)[c.key] = c
	return c
}

func (cs *cells) noteRead(key Key) { cs.read[key[0]] = true }

// endGroup follows a group that wrote so many bytes, and perhaps deleted rows that it did not name.
func (cs *cells) endGroup(written int, dropped bool) {
	if cs.bytes += written; dropped {
		cs.newer, cs.older, cs.bytes = nil, nil, 0
	} else if cs.bytes > generationBytes {
		cs.newer, cs.older, cs.bytes = make(map[string]*cell, len(cs.newer)), cs.newer, 0
	}
	// Clearing costs what the map once held, which a lone small update should not pay.
	if cs.cached = cs.read; len(cs.passing) < 64 {
		cs.passing = nil
	} else {
		clear(cs.passing)
	}
}
