package store

import (
	"bytes"
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/postlude-dev/postlude/api"
)

const (
	// A publish to a leader that has died gets no answer, so the first wait is short.
	appendTimeout = 500 * time.Millisecond
	retryPause    = 50 * time.Millisecond
)

var errDeposed = api.Errorf(api.CodeUnavailable, "another gateway has become the writer; try again")

// commit appends a group to the journal, in as many parts as it needs, and applies it.
func (s *Store) commit(batch *pebble.Batch) error {
	flags := byte(flagFirst)
	for rest := batch.Repr(); len(rest) > 0; flags = 0 {
		size := min(len(rest), s.journal.MaxRecordBytes()-headerBytes)
		if size == len(rest) {
			flags |= flagLast
		}
		part := record{flags: flags, id: string(randomBytes(idBytes)), previous: s.tip.ID, payload: rest[:size]}
		if err := s.append(part); err != nil {
			return err
		}
		s.tip, rest = s.tip.after(part), rest[size:]
	}
	if err := s.apply(batch); err != nil {
		return api.Errorf(api.CodeOutcomeUnknown, "the change is in the journal but could not be applied here: %v", err)
	}
	return nil
}

// append stores one record after the tip. Only one is ever in flight: were
// they pipelined, a deposed writer's second could land behind a rival's first.
//
// A publish that timed out may still commit, and a record that is not found
// may still appear. So the same bytes are sent until they are confirmed, or
// until the record at their sequence can be read and tells whose it is.
func (s *Store) append(r record) error {
	s.encoded = r.encode(s.encoded)
	data, sequence := s.encoded, s.tip.Sequence+1
	timeout := appendTimeout * time.Duration(1+len(data)>>20)
	for began := time.Now(); ; time.Sleep(retryPause) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		err := s.journal.Append(ctx, sequence-1, data)
		cancel()
		if err == nil {
			return nil
		}

		ctx, cancel = context.WithTimeout(context.Background(), timeout)
		stored, readErr := s.journal.Record(ctx, sequence)
		cancel()
		switch {
		case readErr == nil && bytes.Equal(stored, data):
			return nil
		case readErr == nil:
			return errDeposed
		case time.Since(began) > s.appendDeadline, !s.broker.Reachable(), s.broker.Broken():
			return api.Errorf(api.CodeOutcomeUnknown, "the journal did not confirm the change: %v", err)
		}
	}
}
