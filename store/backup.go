package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/postlude-dev/postlude/api"
)

// A backup is one line that names the format, and then compressed rows. Two
// keys that no table uses carry the rest: each object's chunks follow its
// row, and a checksum of all that went before comes last.
const (
	backupFormat  = "postlude backup %d\n"
	backupVersion = 1

	markChunk    = 0x01
	markChecksum = 0x02
)

// Backup writes every row and object as of one moment, while updates go on.
//
// omit deletes what is to be left out, in as many steps as it needs. It works
// on a private copy, and nothing that it does is committed.
func (w *Writer) Backup(ctx context.Context, out io.Writer, omit func(*Tx) (done bool)) (err error) {
	w.upkeep.Lock() // no object is collected meanwhile
	defer w.upkeep.Unlock()
	ctx, cancel := w.WithinTerm(ctx)
	defer cancel()
	if err := w.View(ctx, func(*Tx) error { return nil }); err != nil {
		return err
	}
	moment := w.store.db.NewSnapshot()
	defer moment.Close()
	draft := newGroup(moment, new(heaps))
	defer func() {
		_, _, closeErr := draft.close(new(pebble.Batch))
		err = errors.Join(err, closeErr)
	}()
	for done := false; !done; {
		if err := draft.update(func(tx *Tx) error { done = omit(tx); return nil }); err != nil {
			return err
		}
	}

	if _, err := fmt.Fprintf(out, backupFormat, backupVersion); err != nil {
		return err
	}
	compressed := must(zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	checksum := sha256.New()
	rows := &rowWriter{out: io.MultiWriter(compressed, checksum)}
	if err := draft.update(func(tx *Tx) error { return w.writeBackup(ctx, rows, tx) }); err != nil {
		return err
	}
	return errors.Join(rows.write(Key{markChecksum}, checksum.Sum(nil)), compressed.Close())
}

func (w *Writer) writeBackup(ctx context.Context, rows *rowWriter, tx *Tx) error {
	for key, value := range replicated(tx) {
		switch key[0] {
		case tableResidue, tableFiller, tableUploads, tableGarbage: // they describe these files, not the data
			continue
		}
		if err := errors.Join(ctx.Err(), rows.write(key, value)); err != nil {
			return err
		}
		var content Content
		if key[0] != tableObjects || !tx.Decode(value, &content) {
			continue
		}
		for chunks := w.store.readObject(ctx, w.store.broker.Objects, content.object, content.Size); chunks.left > 0; {
			if err := chunks.next(); err != nil {
				return err
			}
			if err := rows.write(Key{markChunk}, chunks.frame); err != nil {
				return err
			}
		}
	}
	return nil
}

// VerifyBackup reads a backup through, and fails unless it is whole.
func VerifyBackup(in io.Reader) error { return readBackup(in, func(Key, []byte) error { return nil }) }

// readBackup passes on all but the checksum. What it passes on is sound only if it returns nil.
func readBackup(in io.Reader, each func(Key, []byte) error) error {
	buffered := bufio.NewReader(in)
	var version int
	line, _ := buffered.ReadSlice('\n') // what is not a whole line does not match
	if _, err := fmt.Sscanf(string(line), backupFormat, &version); err != nil {
		return api.Invalidf("this is not a Postlude backup: make one with `gateway backup`")
	} else if version != backupVersion {
		return api.Invalidf("the backup has format %d, which is newer than this gateway's %d: upgrade Postlude", version, backupVersion)
	}
	rows := must(zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1)))
	defer rows.Close()

	var (
		whole   bool
		failure error
	)
	checksum := sha256.New()
	summed := rowWriter{out: checksum}
	err := readRows(rows, func(key Key, value []byte) error {
		if whole = key[0] == markChecksum && bytes.Equal(value, checksum.Sum(nil)); key[0] != markChecksum {
			failure = errors.Join(summed.write(key, value), each(key, value))
		}
		return failure
	})
	if failure == nil && (err != nil || !whole) {
		return api.Invalidf("the backup is damaged or cut short: use another copy")
	}
	return failure
}
