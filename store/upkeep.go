package store

import (
	"context"
	"time"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/pack"
)

const (
	upkeepCadence = time.Second
	snapshotAge   = 24 * time.Hour
	// A journal or a heap of deleted content smaller than these is not worth a snapshot.
	smallJournal = 256 << 20
	smallResidue = 4 << 20
	// quietGrowth is the most that the journal grows in one upkeepCadence on a quiet gateway.
	quietGrowth = 256 << 10
)

// residue tracks deleted rows whose bytes linger in Pebble's files, the journal and the snapshots.
type residue struct {
	Freed            int64  // bytes of inline content dropped, ever
	Wanted, Scrubbed uint64 // requests for a scrub, and those that were met
	Missed           bool   // a replica was away during the last one
}

func (r *residue) Fields(c *pack.Codec) {
	pack.Number(c, &r.Freed)
	pack.Number(c, &r.Wanted)
	pack.Number(c, &r.Scrubbed)
	pack.Flag(c, &r.Missed)
}

func loadResidue(tx *Tx) (r residue) {
	tx.Load(Table(tableResidue), &r)
	return r
}

func changeResidue(tx *Tx, change func(*residue)) {
	r := loadResidue(tx)
	change(&r)
	tx.Save(Table(tableResidue), &r)
}

// WantScrub records that what this transaction deletes must leave the disk.
// It will, even after a crash; Scrub waits for it.
func (tx *Tx) WantScrub() { changeResidue(tx, func(r *residue) { r.Wanted++ }) }

// Scrub returns once nothing that was deleted before a committed WantScrub
// can be read from any file. It costs a few passes over all the rows.
func (w *Writer) Scrub(ctx context.Context) error {
	w.upkeep.Lock()
	defer w.upkeep.Unlock()
	ctx, cancel := w.WithinTerm(ctx)
	defer cancel()

	var r residue
	if err := w.Update(ctx, func(tx *Tx) error { r = loadResidue(tx); return nil }); err != nil || r.Wanted == r.Scrubbed {
		return err
	}
	return w.scrub(ctx, r)
}

func (w *Writer) scrub(ctx context.Context, r residue) error {
	// The journal leaves the disk a file at a time, so fill the present one. A replica
	// that is away skips the filler and keeps its file, until a scrub that it is there for.
	missed := !w.store.broker.AllCurrent(ctx, time.Time{})
	if err := w.pad(ctx, broker.BlockBytes); err != nil {
		return err
	}
	padded := time.Now()
	for range snapshotsKept {
		if err := w.takeSnapshot(ctx); err != nil {
			return err
		}
	}
	if err := w.store.compact(ctx, r.Wanted); err != nil {
		return err
	}
	missed = missed || !w.store.broker.AllCurrent(ctx, padded)
	return w.Update(ctx, func(tx *Tx) error {
		changeResidue(tx, func(now *residue) { now.Scrubbed, now.Missed = r.Wanted, missed })
		return nil
	})
}

// pad appends a record of at least that size that changes nothing.
// It is random, since a cluster's Raft logs compress what they hold, and must be filled too.
func (w *Writer) pad(ctx context.Context, size int) error {
	filler := randomBytes(size)
	return w.Update(ctx, func(tx *Tx) error {
		tx.Set(Table(tableFiller), filler)
		return nil
	})
}

// maintain collects garbage and takes snapshots until the term ends.
func (w *Writer) maintain() {
	var schedule snapshotSchedule
	for wait := upkeepCadence; pause.For(w.ctx, wait); {
		w.upkeep.Lock()
		err := w.collectGarbage(w.ctx, time.Now())
		if err == nil {
			err = w.snapshotIfDue(&schedule)
		}
		w.upkeep.Unlock()
		if wait = upkeepCadence; err != nil && w.ctx.Err() == nil && !w.closed.Load() {
			w.store.log.Error("store upkeep failed and will be tried again", "error", err)
			wait = 10 * upkeepCadence
		}
	}
}

// snapshotSchedule is what maintain remembers from one round to the next.
type snapshotSchedule struct {
	loaded        bool
	newer, older  snapshot
	journalBytes  int64
	scrubsCounted uint64
}

func (w *Writer) snapshotIfDue(schedule *snapshotSchedule) error {
	var (
		applied position
		r       residue
	)
	if err := w.store.view(func(tx *Tx) error { applied, r = appliedPosition(tx), loadResidue(tx); return nil }); err != nil {
		return err
	}
	if !schedule.loaded || schedule.scrubsCounted != r.Scrubbed {
		kept, _, err := w.store.snapshots(w.ctx)
		if err != nil {
			return err
		}
		kept = append(kept, snapshot{takenAt: time.Now().UnixMilli()}, snapshot{})
		*schedule = snapshotSchedule{loaded: true, newer: kept[0], older: kept[1], scrubsCounted: r.Scrubbed}
	}
	quiet := applied.Bytes-schedule.journalBytes < quietGrowth
	schedule.journalBytes = applied.Bytes

	outgrown := func(bytes, small, share int64) bool {
		return bytes > small && bytes > int64(w.store.db.Metrics().DiskSpaceUsage())/share
	}
	switch {
	case r.Wanted != r.Scrubbed, quiet && outgrown(r.Freed-schedule.older.freed, smallResidue, 2),
		quiet && r.Missed && w.store.broker.AllCurrent(w.ctx, time.Time{}):
		schedule.loaded = false
		return w.scrub(w.ctx, r)
	case outgrown(applied.Bytes-schedule.newer.position.Bytes, smallJournal, 1),
		time.Since(time.UnixMilli(schedule.newer.takenAt)) > snapshotAge:
		schedule.loaded = false
		return w.takeSnapshot(w.ctx)
	}
	return nil
}
