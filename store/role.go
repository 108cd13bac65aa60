package store

import (
	"time"

	"github.com/postlude-dev/postlude/pack"
)

// role says who the writer is.
type role struct {
	Term     uint64
	Writer   string
	Resigned bool
}

func (r *role) Fields(c *pack.Codec) {
	pack.Number(c, &r.Term)
	pack.Text(c, &r.Writer)
	pack.Flag(c, &r.Resigned)
}

func loadRole(tx *Tx) (r role) {
	tx.Load(Table(tableTerm), &r)
	return r
}

// Heard is what a follower knows of the writer.
type Heard struct {
	role
	at time.Time // of its last record
}

// Alive reports whether the writer has been heard from lately, and has not resigned.
func (h Heard) Alive() bool { return !h.Resigned && time.Since(h.at) < 3*heartbeat }

// Heard returns what Lead has learnt. It is zero while this gateway is the writer.
func (s *Store) Heard() Heard { return *s.heard.Load() }

func (s *Store) hear(progressed bool) (Heard, error) {
	heard := s.Heard()
	if progressed {
		heard.at = time.Now()
	}
	err := s.view(func(tx *Tx) error { heard.role = loadRole(tx); return nil })
	s.heard.Store(&heard)
	return heard, err
}

// Applied is the sequence of the last group that this gateway has applied.
func (s *Store) Applied() (sequence uint64, err error) {
	err = s.view(func(tx *Tx) error { sequence = appliedPosition(tx).Sequence; return nil })
	return sequence, err
}
