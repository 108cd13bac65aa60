package store

import (
	"context"
	"time"
)

const (
	// readGrace covers the gap between the transaction that names content and the read.
	readGrace    = time.Second
	garbageBatch = 256
)

// condemn records that an object is to be deleted. Nothing else ever deletes one.
func condemn(tx *Tx, name string, at time.Time) {
	tx.Set(Table(tableGarbage).Int(at.UnixMilli()).Text(name), nil)
}

// collectGarbage deletes the condemned objects that are due and not being read.
func (w *Writer) collectGarbage(ctx context.Context, now time.Time) error {
	const nameOffset = 1 + 8
	var deleted []Key
	for {
		var due []Key
		err := w.Update(ctx, func(tx *Tx) error {
			for _, key := range deleted {
				tx.Delete(key)
			}
			for key := range tx.Scan(Table(tableGarbage)) {
				if key.IntAt(1) > now.UnixMilli() || len(due) == garbageBatch {
					break
				}
				if w.content.countReader(string(key[nameOffset:]), 0) == 0 {
					due = append(due, key.Clone())
				}
			}
			return nil
		})
		if err != nil || len(due) == 0 {
			return err
		}
		for _, key := range due {
			if err := w.store.broker.Objects.Delete(ctx, string(key[nameOffset:])); err != nil {
				return err
			}
		}
		deleted = due
	}
}
