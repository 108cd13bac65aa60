package store

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/btree"
)

// group holds the changes of the updates that will be committed together.
type group struct {
	db      pebble.Reader
	floors  floors
	heaps   *heaps
	refusal error // of every write, for now

	cells    cells
	changed  []*cell              // every cell that was ever written, once
	sorted   *btree.BTreeG[*cell] // changed[:sorted.Len()], filled when a scan needs it
	sealed   []*cell              // those of the group before, in order, while Pebble may lack them
	dropped  []Key                // prefixes deleted from Pebble, before the cells apply
	undo     []undo               // for the running update
	hooks    []func()
	size     int
	expected int                       // see Tx.Expect
	scratch  []byte                    // where rows are encoded
	idle     []*pebble.Iterator        // for scans
	readers  map[byte]*pebble.Iterator // by table, since the next row read is often near the last
}

type undo struct {
	cell *cell
	was  cellState
}

func newGroup(db pebble.Reader, heaps *heaps) *group {
	return &group{
		db:      db,
		heaps:   heaps,
		readers: map[byte]*pebble.Iterator{},
		sorted:  btree.NewG(16, func(a, b *cell) bool { return a.key < b.key }),
	}
}

// update runs one function, and takes back its changes if it fails.
func (g *group) update(fn func(*Tx) error) error {
	hooks, dropped := len(g.hooks), len(g.dropped)
	tx := Tx{group: g, heaps: g.heaps}
	err := tx.run(fn)
	if err == nil {
		g.size += tx.written
	} else {
		for _, step := range slices.Backward(g.undo) {
			step.cell.cellState = step.was
			g.floors.lower(step.cell.key)
		}
		if len(g.dropped) > dropped {
			g.floors = floors{}
		}
		g.hooks, g.dropped = g.hooks[:hooks], g.dropped[:dropped]
	}
	clear(g.undo)
	g.undo = g.undo[:0]
	return err
}

func (g *group) get(key Key) ([]byte, error) {
	c := g.cells.find(key)
	g.cells.noteRead(key)
	if !c.written && g.droppedPrefix(key) != nil {
		return nil, nil
	}
	if c.known {
		return c.value, nil
	}
	if g.readers[key[0]] == nil {
		reader, err := g.db.NewIter(nil)
		if err != nil {
			return nil, err
		}
		g.readers[key[0]] = reader
	}
	var err error
	c.value, err = seek(g.readers[key[0]], key)
	c.known = err == nil
	g.cells.bytes += len(c.value)
	return c.value, err
}

func (g *group) set(key Key, value []byte) { g.write(g.cells.find(key), value) }

func (g *group) write(c *cell, value []byte) {
	g.undo = append(g.undo, undo{c, c.cellState})
	c.cellState = cellState{value: value, known: true, written: true}
	if !c.listed {
		c.listed = true
		g.changed = append(g.changed, c)
	}
	if value != nil {
		g.floors.lower(c.key)
	}
}

func (g *group) dropPrefix(prefix Key) {
	g.dropped = append(g.dropped, prefix.Clone())
	g.inOrder().AscendRange(&cell{key: string(prefix)}, &cell{key: string(prefix.End())}, func(c *cell) bool {
		g.write(c, nil)
		return true
	})
}

func (g *group) droppedPrefix(key []byte) Key {
	for _, prefix := range g.dropped {
		if bytes.HasPrefix(key, prefix) {
			return prefix
		}
	}
	return nil
}

func (g *group) inOrder() *btree.BTreeG[*cell] {
	for _, c := range g.changed[g.sorted.Len():] {
		g.sorted.ReplaceOrInsert(c)
	}
	return g.sorted
}

// batchBytes is enough for close, and for the position that follows.
func (g *group) batchBytes() int {
	const rowFraming, slack = 8, 256
	return g.size + rowFraming*len(g.changed) + slack
}

// close adds the group's changes to a batch, returns the hooks to run after
// it, and leaves the group ready for the next updates. Those see the changes
// at once, unless they are opaque: then the batch must be applied first.
// The batch before this one must have been applied.
func (g *group) close(batch *pebble.Batch) (hooks []func(), opaque bool, err error) {
	g.settle()
	for _, prefix := range g.dropped {
		err = errors.Join(err, batch.DeleteRange(prefix, prefix.End(), nil))
	}
	// Pebble inserts sorted keys faster.
	for c := range inKeyOrder(g.changed) {
		if c.written {
			g.sealed = append(g.sealed, c)
		}
		if c.written && c.value == nil {
			copy(batch.DeleteDeferred(len(c.key)).Key, c.key)
		} else if c.written {
			op := batch.SetDeferred(len(c.key), len(c.value))
			copy(op.Key, c.key)
			copy(op.Value, c.value)
		}
		c.written, c.listed = false, false
	}
	for _, iterator := range slices.AppendSeq(g.idle, maps.Values(g.readers)) {
		err = errors.Join(err, iterator.Close())
	}

	opaque = g.cells.endGroup(g.size, len(g.dropped) > 0)
	hooks = g.hooks
	clear(g.changed)
	clear(g.readers)
	g.sorted.Clear(true)
	g.changed, g.dropped, g.hooks, g.idle, g.size, g.expected = g.changed[:0], nil, nil, nil, 0, 0
	return hooks, opaque, err
}

// settle forgets the sealed rows. Pebble must have them, and no iterator be older than that.
func (g *group) settle() {
	clear(g.sealed)
	g.sealed = g.sealed[:0]
}
