package ledger

import (
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// shared holds the numbered rows of one table that many claims touch. Each is
// decoded once in a transaction, and written once at its end.
type shared[T any, R interface {
	*T
	pack.Row
}] struct {
	// Most transactions touch one row, and so need no map.
	first  sharedRow[T]
	others []*sharedRow[T] // in the order of use, which is mostly that of their keys
	byNum  map[uint64]*sharedRow[T]
}

type sharedRow[T any] struct {
	row           T
	num           uint64
	held, changed bool
}

// place returns where a row is kept, whether or not it is there yet.
func (s *shared[T, R]) place(num uint64) *sharedRow[T] {
	if !s.first.held || s.first.num == num {
		s.first.num = num
		return &s.first
	}
	p := s.byNum[num]
	if p == nil {
		if s.byNum == nil {
			s.byNum = map[uint64]*sharedRow[T]{}
		}
		p = &sharedRow[T]{num: num}
		s.byNum[num], s.others = p, append(s.others, p)
	}
	return p
}

// get returns a row for reading. One that does not exist is zero.
func (s *shared[T, R]) get(tx *store.Tx, table byte, num uint64) R {
	p := s.place(num)
	if !p.held {
		p.held = true
		tx.Load(store.Table(table).Uint(num), R(&p.row))
	}
	return &p.row
}

// change returns a row that will be written.
func (s *shared[T, R]) change(tx *store.Tx, table byte, num uint64) R {
	s.place(num).changed = true
	return s.get(tx, table, num)
}

// create returns a new row, without looking for an old one.
func (s *shared[T, R]) create(num uint64) R {
	p := s.place(num)
	p.held, p.changed = true, true
	return &p.row
}

func (s *shared[T, R]) save(tx *store.Tx, table byte) {
	s.saveRow(tx, table, &s.first)
	for _, p := range s.others {
		s.saveRow(tx, table, p)
	}
}

func (*shared[T, R]) saveRow(tx *store.Tx, table byte, p *sharedRow[T]) {
	if p.changed {
		tx.Save(store.Table(table).Uint(p.num), R(&p.row))
	}
}
