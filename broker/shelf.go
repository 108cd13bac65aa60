package broker

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoChunk means that an object has no further chunk, as far as the
// replica that answered knows.
var ErrNoChunk = errors.New("no such chunk")

// Shelf is a stream of objects, each a run of chunks under one subject.
//
// It stands in for the client library's object store, whose chunks cannot be
// found from the object's name until the upload is whole, so that a crash
// leaks them, and whose readers buffer tens of megabytes each.
type Shelf struct {
	broker  *Broker
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
}

func (b *Broker) openShelf(ctx context.Context, name string, reads source) (*Shelf, error) {
	stream, err := b.durableStream(ctx, b.bulk, name, b.subject(name, "*"), reads)
	return b.shelf(name, stream), err
}

func (b *Broker) shelf(name string, stream jetstream.Stream) *Shelf {
	return &Shelf{broker: b, js: b.bulk, stream: stream, subject: b.subject(name, "")}
}

// Append adds a chunk to an object and returns once it is on disk. It rides
// out an election, and so may store the chunk twice.
func (s *Shelf) Append(ctx context.Context, object string, chunk []byte) error {
	for began := time.Now(); ; time.Sleep(electionPoll / 4) {
		_, err := s.js.Publish(ctx, s.subject+object, chunk)
		if err == nil || ctx.Err() != nil || s.broker.size == 1 || !s.broker.Reachable() || time.Since(began) > electionTime {
			return err
		}
	}
}

// Next returns the chunk that follows a cursor, and that chunk's cursor. The first cursor is 0.
func (s *Shelf) Next(ctx context.Context, object string, after uint64) (chunk []byte, cursor uint64, err error) {
	message, err := s.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(s.subject+object))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, 0, ErrNoChunk
	} else if err != nil {
		return nil, 0, err
	}
	return message.Data, message.Sequence, nil
}

// Delete removes an object, whole or not.
func (s *Shelf) Delete(ctx context.Context, object string) error {
	return s.stream.Purge(ctx, jetstream.WithPurgeSubject(s.subject+object))
}

const objectShelf, snapshotShelf = "objects", "snapshot_"

func snapshotName(sequence uint64) string { return snapshotShelf + strconv.FormatUint(sequence, 10) }

// CreateSnapshot makes the shelf for the snapshot at a journal sequence.
// Each has a stream to itself, so that deleting it leaves no bytes in a file
// that is shared with another. Its leader answers reads, since a snapshot that
// seems to lack its last chunk is deleted as unfinished.
func (b *Broker) CreateSnapshot(ctx context.Context, sequence uint64) (*Shelf, error) {
	return b.openShelf(ctx, snapshotName(sequence), leaderOnly)
}

// Snapshot opens the shelf that CreateSnapshot made.
func (b *Broker) Snapshot(ctx context.Context, sequence uint64) (*Shelf, error) {
	stream, err := b.bulk.Stream(ctx, b.streamName(snapshotName(sequence)))
	return b.shelf(snapshotName(sequence), stream), err
}

// Snapshots lists the sequences that have a shelf, newest first.
func (b *Broker) Snapshots(ctx context.Context) ([]uint64, error) {
	var sequences []uint64
	names := b.bulk.StreamNames(ctx)
	for name := range names.Name() {
		if suffix, ours := strings.CutPrefix(name, b.streamName(snapshotShelf)); ours {
			if sequence, err := strconv.ParseUint(suffix, 10, 64); err == nil {
				sequences = append(sequences, sequence)
			}
		}
	}
	slices.Sort(sequences)
	slices.Reverse(sequences)
	return sequences, names.Err()
}

// DeleteSnapshot removes a snapshot's shelf.
func (b *Broker) DeleteSnapshot(ctx context.Context, sequence uint64) error {
	if err := b.bulk.DeleteStream(ctx, b.streamName(snapshotName(sequence))); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}
