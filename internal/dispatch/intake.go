package dispatch

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

// Intake takes in an ended session an entry at a time, and stores only the
// entries that differ from those that the session already has.
type Intake struct {
	ending    ledger.Ending
	known     ledger.Digests // of the stored revision that the entries have matched so far
	lastTime  int64
	recorder  recorder
	entry     incoming
	continued bool
}

// Receive begins an Intake, given as much of the header as precedes the
// entries. The caller must Close it.
func (d *Dispatcher) Receive(ctx context.Context, header *api.SessionHeader) (*Intake, error) {
	var stored ledger.Stored
	if !ledger.Unseen(d.Store, header) {
		err := d.Store.Peek(d.reading(func(l *ledger.Ledger) (err error) {
			stored, err = l.Stored(header)
			return err
		}))
		if err != nil {
			return nil, err
		}
	}
	in := &Intake{ending: ledger.Ending{Base: stored.Revision, Upload: d.Store.NewUpload(ctx)}, known: stored.Digests}
	in.recorder.upload = in.ending.Upload
	if in.continued = header.Continues != nil; in.continued {
		in.ending.Digests, in.ending.Kept = stored.Digests, stored.Digests.Len()
	}
	return in, nil
}

// Read decodes the next entry, and fails only for a fault of the input.
func (in *Intake) Read(decoder *jsontext.Decoder) error {
	return in.entry.read(decoder, in.ending.Digests.Len()+1, in.recorder.room())
}

// Unpack is Read for a packed entry.
func (in *Intake) Unpack(packed []byte) error {
	return in.entry.unpack(packed, in.ending.Digests.Len()+1, in.recorder.room())
}

// Add takes in the entry that was read.
func (in *Intake) Add() error {
	e, entry := &in.ending, &in.entry
	index := e.Digests.Len()
	in.lastTime = max(in.lastTime, entry.Timestamp)
	hash, err := entry.hash()
	if err != nil {
		return err
	}
	if e.Kept == index && index < in.known.Len() && in.known.Hash(index) == hash {
		e.Kept++
		e.Digests = append(e.Digests, in.known.Slice(index, index+1)...)
		return nil
	}

	size, err := in.recorder.record(entry)
	e.Digests = e.Digests.Add(hash, size)
	return err
}

// Finish stores the last of the text, given the whole header.
func (in *Intake) Finish(header api.SessionHeader) error {
	if header.Continues != nil && !in.continued {
		return api.Invalidf("continues must come before entries")
	}
	if header.EndedAt == 0 {
		header.EndedAt = in.lastTime
	}
	in.ending.Header = header
	in.ending.Upload.Hot = !header.StoreOnly && in.recorder.room() >= 0
	return in.ending.Upload.Finish()
}

// End records the finished session.
func (in *Intake) End(l *ledger.Ledger) (api.SessionEnded, error) { return l.End(&in.ending) }

// Close frees the text unless End has kept it.
func (in *Intake) Close() { in.ending.Upload.Abandon() }
