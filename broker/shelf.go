package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
}

func (b *Broker) createShelf(ctx context.Context, name string) (*Shelf, error) {
	config := b.streamConfig(name, b.subject(name, "*"))
	config.AllowDirect = true
	stream, err := b.bulk.CreateOrUpdateStream(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", config.Name, err)
	}
	return b.shelf(name, stream), nil
}

func (b *Broker) shelf(name string, stream jetstream.Stream) *Shelf {
	return &Shelf{js: b.bulk, stream: stream, subject: b.subject(name, "")}
}

// Append adds a chunk to an object and returns once it is on disk.
func (s *Shelf) Append(ctx context.Context, object string, chunk []byte) error {
	_, err := s.js.Publish(ctx, s.subject+object, chunk)
	return err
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

const snapshotShelf = "snapshot_"

func snapshotName(sequence uint64) string { return snapshotShelf + strconv.FormatUint(sequence, 10) }

// CreateSnapshot makes the shelf for the snapshot at a journal sequence.
// Each has a stream to itself, so that deleting it leaves no bytes in a file
// that is shared with another.
func (b *Broker) CreateSnapshot(ctx context.Context, sequence uint64) (*Shelf, error) {
	return b.createShelf(ctx, snapshotName(sequence))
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
	return b.deleteStream(ctx, snapshotName(sequence))
}

func (b *Broker) deleteStream(ctx context.Context, name string) error {
	if err := b.bulk.DeleteStream(ctx, b.streamName(name)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}
