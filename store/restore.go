package store

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/postlude-dev/postlude/pack"
)

// ErrRestored ends the term in which a backup was restored, since all that the gateway has in memory is then out of date.
var ErrRestored = errors.New("a backup has been restored")

// Restore replaces the rows with a backup's, if admit agrees to lose the
// present ones. Other calls are refused meanwhile, and then the term ends.
//
// It takes many transactions. A mark stands until the last, and a writer that
// finds the mark empties the store, so that half a backup is never served.
func (w *Writer) Restore(ctx context.Context, in io.Reader, admit func(*Tx) error) error {
	w.upkeep.Lock()
	defer w.upkeep.Unlock()
	ctx, cancel := w.WithinTerm(ctx)
	defer cancel()
	// An earlier try may have condemned objects with the names that are about to come back.
	if err := w.collectGarbage(ctx, time.Now().Add(time.Hour)); err != nil {
		return err
	}
	err := w.Update(ctx, func(tx *Tx) error {
		if err := admit(tx); err != nil {
			return err
		}
		empty(tx)
		tx.Set(Table(tableRestoring), nil)
		w.closed.Store(tx.Err() == nil)
		return nil
	})
	if err != nil {
		return err
	}
	defer w.end(ErrRestored)

	r := restoration{writer: w, ctx: ctx, term: w.term}
	if err := readBackup(in, r.add); err != nil {
		return err
	}
	return r.commit(func(tx *Tx) {
		for _, row := range r.kept {
			tx.Set(row.key, row.value)
		}
		// Inline content is named by term, so no term of the backup's may come again.
		tx.Save(Table(tableTerm), &role{Term: r.term, Writer: w.store.name, Resigned: true})
		tx.Delete(Table(tableRestoring))
	})
}

type restoration struct {
	writer *Writer
	ctx    context.Context
	term   uint64
	object string // whose chunks come next

	pending, kept []storedRow
	pendingBytes  int
}

type storedRow struct {
	key   Key
	value []byte
}

func (r *restoration) add(key Key, value []byte) error {
	switch key[0] {
	case markChunk:
		return r.writer.store.broker.Objects.Append(r.ctx, r.object, value)
	case TableTokens:
		r.kept = append(r.kept, storedRow{key, value}) // until the backup has proved whole
		return nil
	case tableTerm:
		var theirs role
		err := pack.Decode(value, &theirs)
		r.term = max(r.term, theirs.Term)
		return err
	}
	r.pending, r.pendingBytes = append(r.pending, storedRow{key, value}), r.pendingBytes+len(key)+len(value)
	if key[0] == tableObjects {
		r.object = string(key[1:]) // on record before its chunks, as an upload is
	} else if r.pendingBytes < fullGroup/4 {
		return nil
	}
	return r.commit(func(*Tx) {})
}

func (r *restoration) commit(also func(*Tx)) error {
	update := func(tx *Tx) error {
		for _, row := range r.pending {
			tx.Set(row.key, row.value)
		}
		also(tx)
		return r.writer.store.disk.check(reserveBytes)
	}
	defer func() { r.pending, r.pendingBytes = nil, 0 }()
	return r.writer.submit(r.ctx, &request{updates: []func(*Tx) error{update}, restores: true})[0]
}

// undoRestore empties a store whose restore was cut short.
func undoRestore(tx *Tx) {
	if tx.Get(Table(tableRestoring)) != nil {
		empty(tx)
		tx.Delete(Table(tableRestoring))
	}
}

func empty(tx *Tx) {
	for key := range tx.Scan(Table(tableObjects)) {
		condemn(tx, string(key[1:]), time.Now())
	}
	for table := range endKey[0] {
		if own := table >= tablePosition && table <= tableRestoring; !own && table != TableTokens || table == tableInline || table == tableObjects {
			tx.DeletePrefix(Table(table))
		}
	}
}
