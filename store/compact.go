package store

import (
	"context"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/pack"
)

// smallHeap is as much dropped content as is not worth a compaction of its own.
const smallHeap = 64 << 20

// compactedKey holds the last scrub that this Pebble's own files have had. Like the position, it is not replicated.
func compactedKey() Key { return Table(tablePosition).Byte('c') }

// compact rewrites Pebble's files without their deleted rows.
func (s *Store) compact(ctx context.Context, scrub uint64) error {
	if err := s.db.Compact(ctx, firstKey, endKey, false); err != nil {
		return err
	}
	// Pebble deletes the files that it replaced in the background, once their readers are done.
	for began := time.Now(); time.Since(began) < time.Minute; {
		if tables := s.db.Metrics().Table; tables.ObsoleteCount+tables.ZombieCount == 0 {
			break
		} else if !pause.For(ctx, 5*time.Millisecond) {
			return ctx.Err()
		}
	}
	return s.db.Set(compactedKey(), pack.Encode(new(Counter(scrub))), pebble.NoSync)
}

// KeepScrubbed carries the writer's scrubs out on this gateway's own Pebble, until the context ends.
func (s *Store) KeepScrubbed(ctx context.Context) {
	s.keepCompacting(ctx, "a purge", func(ctx context.Context) error {
		var (
			wanted uint64
			done   Counter
		)
		err := s.view(func(tx *Tx) error {
			wanted = loadResidue(tx).Wanted
			tx.Load(compactedKey(), &done)
			return nil
		})
		if err != nil || wanted == uint64(done) {
			return err
		}
		return s.compact(ctx, wanted)
	})
}

// KeepLean rids this gateway's own Pebble of dropped content, and of the deleted rows
// that slow its scans, until the context ends. Left to itself, Pebble keeps a level's worth.
func (s *Store) KeepLean(ctx context.Context) {
	var clearing sync.WaitGroup
	defer clearing.Wait()
	clearing.Go(func() { s.keepCompacting(ctx, "a slow scan", s.clearHeaps) })

	reclaimed, _ := s.freed() // a failure only brings the first compaction forward
	s.keepCompacting(ctx, "pruning", func(ctx context.Context) (err error) {
		reclaimed, err = s.reclaim(ctx, reclaimed, smallHeap)
		return err
	})
}

func (s *Store) keepCompacting(ctx context.Context, cause string, compactIfDue func(context.Context) error) {
	for pause.For(ctx, upkeepCadence) {
		if err := compactIfDue(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("compacting after "+cause+" failed and will be tried again", "error", err)
		}
	}
}

func (s *Store) freed() (bytes int64, err error) {
	err = s.view(func(tx *Tx) error { bytes = loadResidue(tx).Freed; return nil })
	return bytes, err
}

// reclaim compacts the inline content once half as much as it holds has been dropped,
// so that the cost follows what is freed. It takes and returns residue.Freed as of the last time.
func (s *Store) reclaim(ctx context.Context, reclaimed, least int64) (int64, error) {
	freed, err := s.freed()
	if err != nil || freed-reclaimed < least {
		return reclaimed, err
	}
	content := Table(tableInline)
	held, err := s.db.EstimateDiskUsage(content, content.End())
	if err != nil || freed-reclaimed < int64(held/2) || !s.hasRoom() {
		return reclaimed, err
	}
	if err := s.db.Compact(ctx, content, content.End(), false); err != nil {
		return reclaimed, err
	}
	return freed, nil
}
