package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/postlude-dev/postlude/broker"
)

const (
	// patience is how long a writer may be silent before another tries for the role.
	patience = 3 * time.Second
	// maxSkips is how often a reader must skip the same record before that counts as a hole.
	maxSkips = 3
)

var errSkipped = errors.New("the journal's reader skipped")

// Lead applies the journal until this gateway wins the writer's role. With
// the broker to itself, that is as soon as it has caught up. It fails only
// when the context ends, or with ErrDamaged or ErrIncompatible.
func (s *Store) Lead(ctx context.Context) (*Writer, error) {
	skips := map[uint64]int{}
	for {
		w, err := s.contend(ctx)
		if errors.Is(err, errSkipped) {
			missing := s.tip.Sequence + 1
			if skips[missing]++; skips[missing] > maxSkips {
				err = fmt.Errorf("%w: journal record %d is missing", ErrDamaged, missing)
			}
		}
		if err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, ErrIncompatible) {
			return w, err
		}
		s.log.Debug("not yet the writer", "reason", err)
		if !pause(ctx, retryPause) {
			return nil, ctx.Err()
		}
	}
}

func (s *Store) contend(ctx context.Context) (*Writer, error) {
	last, err := s.rejoin(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.follow(ctx, last); err != nil {
		return nil, err
	}
	return s.takeOver()
}

// rejoin finds where Pebble stands in the journal, restoring a snapshot if
// that place was trimmed. It returns the journal's last sequence.
func (s *Store) rejoin(ctx context.Context) (uint64, error) {
	s.unfinished = nil
	if err := s.view(func(tx *Tx) error { s.tip = appliedPosition(tx); return nil }); err != nil {
		return 0, err
	}
	first, last, err := s.journal.Bounds(ctx)
	switch {
	case err != nil:
		return 0, err
	case s.tip.Sequence > last:
		return 0, fmt.Errorf("%w: Pebble has applied record %d, but the journal ends at %d; "+
			"the broker's files were lost or replaced, so restore them", ErrIncompatible, s.tip.Sequence, last)
	case s.tip.Sequence+1 < first:
		return last, s.restore(ctx, first)
	case s.tip.Sequence == 0:
		return last, s.wipe() // a restore may have been cut short
	case s.tip.Sequence < first:
		return last, nil // the next record names its predecessor
	}
	data, err := s.journal.Record(ctx, s.tip.Sequence)
	if errors.Is(err, broker.ErrNoRecord) && s.broker.Alone() {
		return 0, fmt.Errorf("%w: journal record %d is missing", ErrDamaged, s.tip.Sequence)
	} else if err != nil {
		return 0, err
	}
	r, err := decodeRecord(s.tip.Sequence, data)
	if err == nil && r.id != s.tip.ID {
		err = s.foreign()
	}
	return last, err
}

func (s *Store) foreign() error {
	return fmt.Errorf("%w: at record %d it is not the journal that this Pebble came from", ErrIncompatible, s.tip.Sequence)
}

// follow applies records until it has reached last and the writer seems gone.
func (s *Store) follow(ctx context.Context, last uint64) error {
	done := func() bool { return s.broker.Alone() && s.tip.Sequence >= last }
	if done() {
		return nil
	}
	tail, err := s.journal.Tail(ctx, s.tip.Sequence+1)
	if err != nil {
		return err
	}
	defer tail.Close()
	for !done() {
		sequence, data, err := tail.Next(ctx, patience+rand.N(patience/3))
		switch {
		case errors.Is(err, broker.ErrSilent) && s.tip.Sequence >= last:
			return nil
		case errors.Is(err, broker.ErrSilent) && s.broker.Alone(), err == nil && sequence != s.tip.Sequence+1:
			return errSkipped
		case err != nil:
			return err
		}
		if err := s.accept(data); err != nil {
			return err
		}
	}
	return nil
}

// accept takes the record after the tip, and applies the group that it completes.
func (s *Store) accept(data []byte) error {
	r, err := decodeRecord(s.tip.Sequence+1, data)
	if err != nil {
		return err
	}
	if r.previous != s.tip.ID {
		return s.foreign()
	}
	if r.flags&flagFirst != 0 {
		s.unfinished = r.payload
	} else {
		s.unfinished = append(s.unfinished, r.payload...)
	}
	if s.tip = s.tip.after(r); r.flags&flagLast == 0 {
		return nil
	}

	batch := s.db.NewBatch()
	defer batch.Close()
	if err := batch.SetRepr(s.unfinished); err != nil {
		return fmt.Errorf("%w: journal record %d: %w", ErrDamaged, s.tip.Sequence, err)
	}
	s.unfinished = nil
	return s.apply(batch)
}
