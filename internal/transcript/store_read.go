package transcript

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
)

// rowsAtOnce keeps each read short, since an open one holds up the host's checkpoints.
const rowsAtOnce = 256

var rowDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxLineBytes))
})

// Open returns the part as a file of one session. ctx bounds all reading of it.
func (p *Part) Open(ctx context.Context) *File {
	return &File{
		Format: FormatOpenClaw, path: p.store.path, opener: p.store.opener, part: p,
		records: func(visit func([]byte) error) error {
			if p.archive != 0 {
				return p.eachArchived(ctx, visit)
			}
			return p.eachEvent(ctx, visit)
		},
	}
}

func (p *Part) eachEvent(ctx context.Context, visit func([]byte) error) error {
	decoder, err := rowDecoder()
	if err != nil {
		return err
	}
	var (
		text, packed sql.RawBytes
		unpacked     []byte
	)
	seq := int64(-1)
	for before := seq - 1; seq != before && err == nil; {
		before = seq
		err = p.store.each(ctx, `SELECT seq, event_json, {transcript_events.event_zstd} FROM transcript_events
			WHERE session_id = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT ?`,
			[]any{p.SessionID, seq, p.through, rowsAtOnce}, []any{&seq, &text, &packed}, func() (err error) {
				if text != nil {
					return visit(text)
				}
				if unpacked, err = decoder.DecodeAll(packed, unpacked[:0]); err != nil {
					return visit(nil) // which counts it as damaged
				}
				return visit(unpacked)
			})
	}
	if err != nil || seq >= 0 {
		return err
	}
	return p.eachCold(ctx, visit)
}

func (p *Part) eachArchived(ctx context.Context, visit func([]byte) error) error {
	var blob []byte
	err := p.store.each(ctx, `SELECT archive_blob FROM session_transcript_archives WHERE rowid = ? AND session_id = ?`,
		[]any{p.archive, p.SessionID}, []any{&blob}, func() error { return nil })
	if err != nil {
		return err
	}
	return eachLine(fileOf(blob).text(), visit)
}

// eachCold reads the events that OpenClaw has packed away, into a blob or a file.
func (p *Part) eachCold(ctx context.Context, visit func([]byte) error) error {
	var (
		name string
		blob []byte
	)
	if !p.store.columns["session_transcript_cold_archives.session_id"] {
		return nil
	}
	err := p.store.each(ctx, `SELECT archive_name, archive_blob FROM session_transcript_cold_archives WHERE session_id = ?`,
		[]any{p.SessionID}, []any{&name, &blob}, func() error { return nil })
	if err != nil || name == "" {
		return err
	}
	archive := fileOf(blob)
	if blob == nil {
		folder := filepath.Dir(p.store.path)
		if filepath.Base(folder) == "agent" {
			folder = filepath.Join(folder, "..", "sessions")
		}
		if archive, err = openFile(filepath.Join(folder, "cold", filepath.Base(name))); err != nil {
			return fmt.Errorf("its cold archive cannot be read: %v", err) //nolint:errorlint // the path is not the store's, and must be told
		}
	}
	return errors.Join(eachLine(archive.text(), func(line []byte) error {
		var record struct {
			Kind string `json:"kind"`
			Row  struct {
				Event string `json:"event_json"`
			} `json:"row"`
		}
		if json.Unmarshal(line, &record, decoding) == nil && record.Kind != "event" {
			return nil
		}
		return visit([]byte(record.Row.Event))
	}), archive.Close())
}

func fileOf(data []byte) *File { return &File{content: bytes.NewReader(data), size: int64(len(data))} }
