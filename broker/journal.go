package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// BlockBytes is the size of the files that hold a stream. A file goes from
// the disk only when all of its messages have.
const BlockBytes = 8 << 20

var (
	// ErrNoRecord means that the server that answered has no record at a sequence.
	ErrNoRecord = errors.New("no such journal record")
	// ErrSilent means that no record came in time.
	ErrSilent = errors.New("the journal is silent")
)

// Journal is the fsynced stream of records that every gateway applies.
type Journal struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	name    string
	subject string
}

func (b *Broker) openJournal(ctx context.Context) (*Journal, error) {
	config := b.streamConfig("journal", b.subject("journal"))
	stream, err := b.journal.CreateOrUpdateStream(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	return &Journal{js: b.journal, stream: stream, name: config.Name, subject: config.Subjects[0]}, nil
}

// MaxRecordBytes is the most that Append takes.
func (j *Journal) MaxRecordBytes() int {
	const headerRoom = 1024
	return int(j.js.Conn().MaxPayload()) - headerRoom
}

// Append stores the record at last+1, if last is the journal's last sequence.
// It returns once the record is on disk. After an error, only the record at
// that sequence can tell whether this one was stored.
func (j *Journal) Append(ctx context.Context, last uint64, record []byte) error {
	_, err := j.js.PublishMsg(ctx, &nats.Msg{Subject: j.subject, Data: record},
		jetstream.WithExpectLastSequence(last), jetstream.WithRetryAttempts(0))
	return err
}

// Record reads the record at a sequence. An error proves nothing about whether it exists.
func (j *Journal) Record(ctx context.Context, sequence uint64) ([]byte, error) {
	message, err := j.stream.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrNoRecord
	} else if err != nil {
		return nil, err
	}
	return message.Data, nil
}

// Bounds returns the first and last sequence held. An unused journal gives 0, 0.
func (j *Journal) Bounds(ctx context.Context) (first, last uint64, err error) {
	// A handle of its own, since Info writes to the handle that it is called on.
	stream, err := j.js.Stream(ctx, j.name)
	if err != nil {
		return 0, 0, err
	}
	state := stream.CachedInfo().State
	return state.FirstSeq, state.LastSeq, nil
}

// Trim drops the records before a sequence.
func (j *Journal) Trim(ctx context.Context, keepFrom uint64) error {
	if keepFrom <= 1 {
		return nil // to the server, a purge up to 0 or 1 means everything
	}
	return j.stream.Purge(ctx, jetstream.WithPurgeSequence(keepFrom))
}

// Tail reads a journal in order. It may skip; the caller checks sequences.
type Tail struct {
	messages jetstream.MessagesContext
}

// Tail starts reading at a sequence.
func (j *Journal) Tail(ctx context.Context, from uint64) (*Tail, error) {
	consumer, err := j.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       from,
		InactiveThreshold: 30 * time.Second,
		MaxResetAttempts:  1,
	})
	if err != nil {
		return nil, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(3 * j.MaxRecordBytes()))
	if err != nil {
		return nil, err
	}
	return &Tail{messages: messages}, nil
}

// Next returns the next record, or ErrSilent after waiting that long.
func (t *Tail) Next(ctx context.Context, wait time.Duration) (sequence uint64, record []byte, err error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	message, err := t.messages.Next(jetstream.NextContext(waiting))
	if err != nil {
		if ctx.Err() == nil && waiting.Err() != nil {
			err = ErrSilent
		}
		return 0, nil, err
	}
	meta, err := message.Metadata()
	if err != nil {
		return 0, nil, err
	}
	return meta.Sequence.Stream, message.Data(), nil
}

// Close stops reading.
func (t *Tail) Close() { t.messages.Stop() }
