package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// BlockBytes is the size of the files that hold a stream. A file goes from
// the disk only when all of its messages have.
const BlockBytes = 8 << 20

const journalStream = "journal"

// ErrNoRecord means that the replica that answered has no record at a sequence.
var ErrNoRecord = errors.New("no such journal record")

// Journal is the fsynced stream of records that every gateway applies.
type Journal struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	name    string
	subject string
}

func (b *Broker) openJournal(ctx context.Context) (*Journal, error) {
	stream, err := b.durableStream(ctx, b.journal, journalStream, b.subject(journalStream), anyReplica)
	if err != nil {
		return nil, err
	}
	return &Journal{js: b.journal, stream: stream, name: b.streamName(journalStream), subject: b.subject(journalStream)}, nil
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
	info, err := streamInfo(ctx, j.js, j.name)
	if err != nil {
		return 0, 0, err
	}
	return info.State.FirstSeq, info.State.LastSeq, nil
}

// Trim drops the records before a sequence.
func (j *Journal) Trim(ctx context.Context, keepFrom uint64) error {
	if keepFrom <= 1 {
		return nil // to the server, a purge up to 0 or 1 means everything
	}
	return j.stream.Purge(ctx, jetstream.WithPurgeSequence(keepFrom))
}

// Read passes on some of the records from a sequence on, if the nearest
// replica has any. It may skip; the caller checks the sequences.
//
// It asks the stream directly. A consumer would live on one node, and be slow
// to replace at the very moment when that node is lost.
func (j *Journal) Read(ctx context.Context, from uint64, each func(sequence uint64, record []byte) error) error {
	conn := j.js.Conn()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }() // it fails only once the connection has closed
	request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":2000,"max_bytes":%d}`, from, j.subject, BlockBytes)
	if err := conn.PublishRequest("$JS.API.DIRECT.GET."+j.name, inbox.Subject, request); err != nil {
		return err
	}
	for ctx.Err() == nil {
		message, err := inbox.NextMsg(time.Second)
		if err != nil || message.Header.Get("Status") != "" { // the end of the batch, or none found
			return err
		}
		sequence, err := strconv.ParseUint(message.Header.Get(jetstream.SequenceHeader), 10, 64)
		if err != nil {
			return err
		}
		if err := each(sequence, message.Data); err != nil {
			return err
		}
	}
	return ctx.Err()
}
