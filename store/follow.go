package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/internal/pause"
)

const (
	// patience is how long a writer may be silent before another tries for the role.
	patience   = 3 * time.Second
	followPoll = 50 * time.Millisecond
	// doubt is how long a shared journal must look damaged before that is believed,
	// since a lagging replica or a deposed leader can make a sound one look so.
	doubt = 20 * time.Second
)

// ErrBrokerDown means that the store must be opened again on a new broker.
var ErrBrokerDown = errors.New("the embedded broker has stopped storing")

// Lead applies the journal until this gateway wins the writer's role. With
// the broker to itself, that is as soon as it has caught up. It fails only
// when the context ends, or with ErrBrokerDown or an error that is Fatal.
func (s *Store) Lead(ctx context.Context) (*Writer, error) {
	var (
		doubted time.Time
		at      uint64
	)
	for {
		w, err := s.contend(ctx)
		if !Fatal(err) {
			doubted = time.Time{}
		} else if doubted.IsZero() || at != s.tip.Sequence {
			doubted, at = time.Now(), s.tip.Sequence
		}
		switch {
		case err == nil, Fatal(err) && (s.broker.Alone() || time.Since(doubted) > doubt):
			return w, err
		case s.broker.Broken():
			return nil, ErrBrokerDown
		}
		s.log.Debug("not yet the writer", "reason", err)
		if !pause.For(ctx, retryPause) {
			return nil, ctx.Err()
		}
	}
}

// Fatal reports whether an error says that the data must not be served.
func Fatal(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, ErrIncompatible) }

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
	case s.watermark.sequence > last:
		return 0, fmt.Errorf("%w: the journal ends at record %d, though record %d was confirmed; restore a backup into a new data folder, "+
			"or delete the pebble folder to go on without the lost records", ErrDamaged, last, s.watermark.sequence)
	case s.tip.Sequence+1 < first:
		return last, s.restore(ctx, first)
	case s.tip.Sequence == 0:
		return last, s.wipe() // a restore may have been cut short
	case s.tip.Sequence < first:
		return last, nil // the next record names its predecessor
	}
	data, err := s.journal.Record(ctx, s.tip.Sequence)
	if errors.Is(err, broker.ErrNoRecord) && s.broker.Alone() {
		return 0, missingRecord(s.tip.Sequence)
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
	quietSince, wait := time.Now(), patience+rand.N(patience/6)
	for {
		before := s.tip.Sequence
		err := s.journal.Read(ctx, before+1, s.accept)
		if Fatal(err) {
			return err
		}
		progressed := s.tip.Sequence > before
		if progressed {
			quietSince = time.Now()
		}
		heard, hearErr := s.hear(progressed)
		if hearErr != nil {
			return hearErr
		}

		gone := s.broker.Alone() || heard.Term == 0 || heard.Resigned || time.Since(quietSince) > wait
		switch {
		case s.tip.Sequence >= last && gone && s.broker.Reachable():
			return nil
		case s.tip.Sequence < last && progressed:
		case s.tip.Sequence < last && (s.broker.Alone() || time.Since(quietSince) > wait):
			return cmp.Or(err, missingRecord(before+1))
		case s.broker.Broken():
			return ErrBrokerDown
		case !pause.For(ctx, followPoll):
			return ctx.Err()
		}
	}
}

func missingRecord(sequence uint64) error {
	return fmt.Errorf("%w: journal record %d is missing", ErrDamaged, sequence)
}

// accept takes the record after the tip, and applies the group that it completes.
func (s *Store) accept(sequence uint64, data []byte) error {
	if sequence != s.tip.Sequence+1 {
		return missingRecord(s.tip.Sequence + 1) // unless it was trimmed, which the next rejoin finds
	}
	r, err := decodeRecord(sequence, data)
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
