package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/pack"
)

const (
	manifestObject = "manifest"
	snapshotsKept  = 2
	restoreBatch   = 4 << 20
)

var firstKey, endKey = Key{0x00}, Key{0xff}

// snapshot is the manifest of a copy of every row. It is written last, so a
// shelf without one is unfinished.
type snapshot struct {
	position position
	takenAt  int64
	freed    int64 // residue.Freed at the time
	rows     object
	size     int64
}

func (s *snapshot) Fields(c *pack.Codec) {
	s.position.Fields(c)
	pack.Number(c, &s.takenAt)
	pack.Number(c, &s.freed)
	s.rows.Fields(c)
	pack.Number(c, &s.size)
}

// takeSnapshot copies the rows to JetStream, keeps the newest two copies and
// trims the journal to the older. The caller holds w.upkeep.
func (w *Writer) takeSnapshot(ctx context.Context) error {
	// A record of its own gives the snapshot a sequence that no other has.
	if err := w.pad(ctx, 0); err != nil {
		return err
	}
	s := w.store
	if err := s.view(func(tx *Tx) error { return s.writeSnapshot(ctx, tx) }); err != nil {
		return err
	}
	// Otherwise a crash could leave Pebble behind the trim, and cost a restore.
	if err := s.db.Flush(); err != nil {
		return err
	}

	kept, others, err := s.snapshots(ctx)
	if err != nil {
		return err
	}
	for _, sequence := range others {
		if err := s.broker.DeleteSnapshot(ctx, sequence); err != nil {
			return err
		}
	}
	if len(kept) < snapshotsKept {
		return nil
	}
	return s.journal.Trim(ctx, kept[len(kept)-1].position.Sequence)
}

func (s *Store) writeSnapshot(ctx context.Context, tx *Tx) error {
	manifest := snapshot{position: appliedPosition(tx), takenAt: time.Now().UnixMilli(), freed: loadResidue(tx).Freed, rows: newObject()}
	shelf, err := s.broker.CreateSnapshot(ctx, manifest.position.Sequence)
	if err != nil {
		return err
	}
	out := &objectWriter{ctx: ctx, shelf: shelf, object: manifest.rows}
	if err := errors.Join(copyRows(out, tx), out.flush()); err != nil {
		return errors.Join(err, s.broker.DeleteSnapshot(context.WithoutCancel(ctx), manifest.position.Sequence))
	}
	manifest.size = out.size
	return shelf.Append(ctx, manifestObject, pack.Encode(&manifest))
}

func copyRows(out *objectWriter, tx *Tx) error {
	rows := rowWriter{out: out}
	for key, value := range replicated(tx) {
		out.verbatim = key[0] == tableInline
		if err := rows.write(key, value); err != nil {
			return err
		}
	}
	return tx.Err()
}

// snapshots returns the finished snapshots to keep, newest first, and the sequences of all others.
func (s *Store) snapshots(ctx context.Context) (kept []snapshot, others []uint64, err error) {
	sequences, err := s.broker.Snapshots(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, sequence := range sequences {
		shelf, err := s.broker.Snapshot(ctx, sequence)
		if err != nil {
			return nil, nil, err
		}
		data, _, err := shelf.Next(ctx, manifestObject, 0)
		if err != nil && !errors.Is(err, broker.ErrNoChunk) {
			return nil, nil, err
		}
		var manifest snapshot
		if err == nil && len(kept) < snapshotsKept && pack.Decode(data, &manifest) == nil {
			kept = append(kept, manifest)
		} else {
			others = append(others, sequence)
		}
	}
	return kept, others, nil
}

// restore replaces the rows with the newest sound snapshot that the journal, starting at first, continues.
func (s *Store) restore(ctx context.Context, first uint64) error {
	kept, _, err := s.snapshots(ctx)
	if err != nil {
		return err
	}
	err = fmt.Errorf("%w: the journal starts at record %d and no snapshot reaches that far", ErrDamaged, first)
	for _, manifest := range kept {
		if manifest.position.Sequence+1 < first || !errors.Is(err, ErrDamaged) {
			break
		}
		s.log.Info("restoring a snapshot", "sequence", manifest.position.Sequence, "bytes", manifest.size)
		if err = s.load(ctx, manifest); err != nil {
			s.log.Error("the snapshot cannot be restored", "sequence", manifest.position.Sequence, "error", err)
		}
	}
	return err
}

func (s *Store) load(ctx context.Context, manifest snapshot) error {
	shelf, err := s.broker.Snapshot(ctx, manifest.position.Sequence)
	if err != nil {
		return err
	}
	if err := s.wipe(); err != nil {
		return err
	}
	batch := s.db.NewBatch()
	defer batch.Close()
	err = readRows(s.readObject(ctx, shelf, manifest.rows, manifest.size), func(key Key, value []byte) error {
		if err := batch.Set(key, value, nil); err != nil || batch.Len() < restoreBatch {
			return err
		}
		defer batch.Reset()
		return batch.Commit(pebble.NoSync)
	})
	if err != nil {
		return err
	}
	s.tip = manifest.position
	return s.apply(batch)
}

func (s *Store) wipe() error {
	s.tip = origin
	var empty bool
	err := s.view(func(tx *Tx) error {
		empty = !tx.view.First()
		return nil
	})
	if err != nil || empty {
		return err
	}
	return s.db.DeleteRange(firstKey, endKey, pebble.NoSync)
}
