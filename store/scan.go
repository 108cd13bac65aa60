package store

import (
	"bytes"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Rows yields keys and values that are valid until the next step. The loop
// may read and write, and sees its own writes to the rows ahead.
type Rows = iter.Seq2[Key, []byte]

// Scan yields the rows under a prefix in order. In an update, reaching the
// first row stays cheap however many were deleted before it; in a view it does not.
func (tx *Tx) Scan(prefix Key) Rows {
	return func(yield func(Key, []byte) bool) {
		if tx.group == nil {
			tx.Range(prefix, prefix.End())(yield)
			return
		}
		start, end := prefix, prefix.End()
		floor, hasFloor := tx.group.floors.get(prefix)
		if hasFloor {
			start = Key(floor)
		}
		s := tx.scanner(start, end, false)
		if s == nil {
			return
		}
		defer s.close()
		key, value := s.next()
		if tx.err == nil && (hasFloor || s.passed() > deepHeap) {
			if key != nil {
				end = key
			}
			tx.group.floors.raise(prefix, end)
		}
		for key != nil && yield(key, value) {
			key, value = s.next()
		}
	}
}

// First returns a copy of the first row under a prefix, or a nil key.
func (tx *Tx) First(prefix Key) (Key, []byte) {
	for key, value := range tx.Scan(prefix) {
		return key.Clone(), bytes.Clone(value)
	}
	return nil, nil
}

// Range yields the rows from start up to but not including end, in order.
func (tx *Tx) Range(start, end Key) Rows { return tx.rows(start, end, false) }

// Reverse yields the rows of Range, last first.
func (tx *Tx) Reverse(start, end Key) Rows { return tx.rows(start, end, true) }

func (tx *Tx) rows(start, end Key, reverse bool) Rows {
	return func(yield func(Key, []byte) bool) {
		s := tx.scanner(start, end, reverse)
		if s == nil {
			return
		}
		defer s.close()
		for key, value := s.next(); key != nil && yield(key, value); {
			key, value = s.next()
		}
	}
}

// scanner merges Pebble's rows with those of the open group and the sealed one.
type scanner struct {
	tx         *Tx
	stored     *pebble.Iterator
	start, end Key
	reverse    bool

	last    Key  // the key last given or passed; nil at first
	spent   bool // stored stands on last
	given   int
	skipped int
	pivot   cell
}

// scanner returns nil when there is nothing to scan.
func (tx *Tx) scanner(start, end Key, reverse bool) *scanner {
	if tx.err != nil || bytes.Compare(start, end) >= 0 {
		return nil
	}
	stored, err := tx.iterator(start, end)
	if err != nil {
		tx.Fail(err)
		return nil
	}
	if reverse {
		stored.Last()
	} else {
		stored.First()
	}
	return &scanner{tx: tx, stored: stored, start: start, end: end, reverse: reverse}
}

func (tx *Tx) iterator(start, end Key) (*pebble.Iterator, error) {
	bounds := &pebble.IterOptions{LowerBound: start, UpperBound: end}
	g := tx.group
	if g == nil {
		return tx.view.Clone(pebble.CloneOptions{IterOptions: bounds})
	}
	if len(g.idle) == 0 {
		return g.db.NewIter(bounds)
	}
	iterator := g.idle[len(g.idle)-1]
	g.idle = g.idle[:len(g.idle)-1]
	iterator.SetBounds(start, end)
	iterator.ResetStats()
	return iterator, nil
}

func (s *scanner) close() {
	if s.passed() > slowHeap+4*s.given { // a live row may have older versions
		s.tx.heaps.note(s.start, s.end)
	}
	if g := s.tx.group; g != nil && s.stored.Error() == nil {
		g.idle = append(g.idle, s.stored)
	} else {
		s.tx.Fail(s.stored.Close())
	}
}

// passed counts the rows, dead or alive, that the scan has looked at.
func (s *scanner) passed() int {
	return s.skipped + int(s.stored.Stats().InternalStats.PointCount)
}

// next returns the next live row, or a nil key.
func (s *scanner) next() (Key, []byte) {
	s.given++
	for {
		storedKey, written := s.nextStored(), s.nextChanged()
		switch {
		case s.tx.err != nil, storedKey == nil && written == nil:
			return nil, nil
		case written == nil, storedKey != nil && s.before(storedKey, written.key):
			s.last, s.spent = append(s.last[:0], storedKey...), true
			value, err := s.stored.ValueAndErr()
			s.tx.Fail(err)
			return storedKey[:len(storedKey):len(storedKey)], present(value)
		}
		s.last, s.spent = append(s.last[:0], written.key...), string(storedKey) == written.key
		if written.value != nil {
			return s.last[:len(s.last):len(s.last)], written.value
		}
		s.skipped++
	}
}

func (s *scanner) before(a Key, b string) bool {
	if s.reverse {
		return string(a) > b
	}
	return string(a) < b
}

func (s *scanner) nextStored() Key {
	if s.spent && s.reverse {
		s.stored.Prev()
	} else if s.spent {
		s.stored.Next()
	}
	s.spent = false
	for s.tx.group != nil && s.stored.Valid() {
		prefix := s.tx.group.droppedPrefix(s.stored.Key())
		if prefix == nil {
			break
		} else if s.reverse {
			s.stored.SeekLT(prefix)
		} else {
			s.stored.SeekGE(prefix.End())
		}
	}
	if !s.stored.Valid() {
		s.tx.Fail(s.stored.Error())
		return nil
	}
	return s.stored.Key()
}

// nextChanged searches afresh each time, since the loop may have written ahead.
func (s *scanner) nextChanged() (found *cell) {
	g := s.tx.group
	if g == nil {
		return nil
	}
	from, walk, step := s.start, g.inOrder().AscendGreaterOrEqual, +1
	if s.reverse {
		from, walk, step = s.end, g.inOrder().DescendLessOrEqual, -1
	}
	if s.last != nil {
		from = s.last
	}
	// consider reports whether to look further.
	consider := func(c *cell, counts bool) bool {
		if c.key < string(s.start) || c.key > string(s.end) || found != nil && (c.key < found.key) == s.reverse {
			return false
		} else if !counts || c.key == string(s.last) || c.key == string(s.end) {
			return true
		}
		found = c
		return false
	}

	s.pivot.key = string(from)
	walk(&s.pivot, func(c *cell) bool { return consider(c, c.written) })
	i, exact := slices.BinarySearchFunc(g.sealed, &s.pivot, byKey)
	if s.reverse && !exact {
		i--
	}
	for i >= 0 && i < len(g.sealed) && consider(g.sealed[i], g.droppedPrefix(Key(g.sealed[i].key)) == nil) {
		i += step
	}
	return found
}
