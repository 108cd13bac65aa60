package store

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// watermark is a file that holds the highest sequence ever applied here.
//
// JetStream cuts a damaged file short at the damage, and what is left looks
// sound. Pebble's own position is lost in a crash, so only this can tell. It
// is never synced: after a power loss it is lower, which raises no false alarm.
type watermark struct {
	file     vfs.File
	sequence uint64
}

func openWatermark(fs vfs.FS, dir string) (*watermark, error) {
	file, err := fs.OpenReadWrite(fs.PathJoin(dir, "watermark"), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	var stored [8]byte
	if _, err := file.ReadAt(stored[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, file.Close())
	}
	return &watermark{file: file, sequence: binary.BigEndian.Uint64(stored[:])}, nil
}

func (w *watermark) raise(sequence uint64) {
	w.sequence = max(w.sequence, sequence)
	_, _ = w.file.WriteAt(binary.BigEndian.AppendUint64(nil, w.sequence), 0) // a lower mark is safe
}
