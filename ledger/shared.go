package ledger

import "github.com/postlude-dev/postlude/store"

// shared holds the numbered rows of one table that many claims touch. Each is
// decoded once in a transaction, and written once at its end.
type shared[T any, R interface {
	*T
	store.Row
}] struct {
	rows map[uint64]*sharedRow[T]
}

type sharedRow[T any] struct {
	row     T
	changed bool
}

// get returns a row for reading. One that does not exist is zero.
func (s *shared[T, R]) get(tx *store.Tx, table byte, num uint64) R {
	held := s.rows[num]
	if held == nil {
		held = new(sharedRow[T])
		tx.Load(store.Table(table).Uint(num), R(&held.row))
		s.hold(num, held)
	}
	return &held.row
}

// change returns a row that will be written.
func (s *shared[T, R]) change(tx *store.Tx, table byte, num uint64) R {
	row := s.get(tx, table, num)
	s.rows[num].changed = true
	return row
}

// create returns a new row, without looking for an old one.
func (s *shared[T, R]) create(num uint64) R {
	held := &sharedRow[T]{changed: true}
	s.hold(num, held)
	return &held.row
}

func (s *shared[T, R]) hold(num uint64, held *sharedRow[T]) {
	if s.rows == nil {
		s.rows = map[uint64]*sharedRow[T]{}
	}
	s.rows[num] = held
}

func (s *shared[T, R]) save(tx *store.Tx, table byte) {
	for num, held := range s.rows {
		if held.changed {
			tx.Save(store.Table(table).Uint(num), R(&held.row))
		}
	}
}
