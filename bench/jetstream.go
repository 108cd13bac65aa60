package main

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"os"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// natsRole is the first argument that makes this program a nats-server.
const natsRole = "nats-server"

// serveNATS takes nats-server's flags, and syncs every write. It returns only on failure.
func serveNATS(args []string) error {
	options, err := server.ConfigureOptions(flag.CommandLine, args, nil, nil, nil)
	if err != nil {
		return err
	}
	options.SyncAlways = true
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return errors.New("nats-server has shut down")
}

func (t *tools) findSelf(context.Context) (err error) {
	t.self, err = os.Executable()
	return err
}

type jetStreamQueue struct {
	*rig
	js                  jetstream.JetStream
	claims, transcripts jetstream.Stream
	consumers           [consumers]jetstream.Consumer
}

func startJetStream(ctx context.Context, r *rig) (queue, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	var conn *nats.Conn
	err = r.serve(ctx, command(r.self, natsRole, "--jetstream", "--store_dir", r.dir, "--addr", loopback, "--port", port), syscall.SIGKILL,
		func() (err error) { conn, err = nats.Connect(loopback + ":" + port); return err })
	if err != nil {
		return nil, err
	}
	r.onClose(conn.Close)
	q := &jetStreamQueue{rig: r}
	if q.js, err = jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(1<<16)); err != nil {
		return nil, err
	}
	q.transcripts, err = q.js.CreateStream(ctx, jetstream.StreamConfig{Name: "transcripts", Subjects: []string{"transcript"}, AllowDirect: true})
	if err != nil {
		return nil, err
	}
	q.claims, err = q.js.CreateStream(ctx, jetstream.StreamConfig{Name: "claims", Subjects: []string{"claim.*"}, Retention: jetstream.WorkQueuePolicy})
	for consumer := 0; err == nil && consumer < consumers; consumer++ {
		name := consumerName(consumer)
		q.consumers[consumer], err = q.claims.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: name, FilterSubject: "claim." + name, MaxAckPending: 2000})
	}
	return q, err
}

func (q *jetStreamQueue) produce(ctx context.Context, t *tally) error {
	return q.scenario.drive(ctx, t, q.end)
}

// end has the transcripts stored first, so that each claim can name its transcript by sequence.
func (q *jetStreamQueue) end(ctx context.Context, sessions []int) error {
	stored := make([]uint64, len(sessions))
	if !q.bare {
		transcripts := make([]*nats.Msg, len(sessions))
		for i, session := range sessions {
			transcripts[i] = &nats.Msg{Subject: "transcript", Data: []byte(transcript(session))}
		}
		var err error
		if stored, err = q.publish(ctx, transcripts); err != nil {
			return err
		}
	}
	var claims []*nats.Msg
	for i, session := range sessions {
		body := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(session)), stored[i])
		for consumer := range consumers {
			claims = append(claims, &nats.Msg{Subject: "claim." + consumerName(consumer), Data: body})
		}
	}
	_, err := q.publish(ctx, claims)
	return err
}

func (q *jetStreamQueue) publish(ctx context.Context, messages []*nats.Msg) (sequences []uint64, err error) {
	answers := make([]jetstream.PubAckFuture, len(messages))
	for i, message := range messages {
		if answers[i], err = q.js.PublishMsgAsync(message); err != nil {
			return nil, err
		}
	}
	for _, answer := range answers {
		select {
		case ack := <-answer.Ok():
			sequences = append(sequences, ack.Sequence)
		case err := <-answer.Err():
			return nil, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return sequences, nil
}

func (q *jetStreamQueue) work(ctx context.Context, t *tally) (func(), error) {
	var pulls []jetstream.ConsumeContext
	for consumer, source := range q.consumers {
		pull, err := source.Consume(func(message jetstream.Msg) {
			go func() {
				if err := q.handle(ctx, t, consumer, message); err != nil {
					q.fail(err)
				}
			}()
		})
		if err != nil {
			return nil, err
		}
		pulls = append(pulls, pull)
	}
	return func() {
		for _, pull := range pulls {
			pull.Stop()
			<-pull.Closed()
		}
	}, nil
}

func (q *jetStreamQueue) handle(ctx context.Context, t *tally, consumer int, message jetstream.Msg) error {
	session, sequence := binary.BigEndian.Uint64(message.Data()), binary.BigEndian.Uint64(message.Data()[8:])
	err := q.deliver(t, consumer, int(session), func() (string, error) {
		stored, err := q.transcripts.GetMsg(ctx, sequence)
		if err != nil {
			return "", err
		}
		return string(stored.Data), nil
	})
	if err != nil {
		return err
	}
	return message.Ack()
}

// acked counts the messages that have left the work queue, so no handler need wait for its own ack.
func (q *jetStreamQueue) acked(ctx context.Context) (int, error) {
	info, err := q.claims.Info(ctx)
	if err != nil {
		return 0, err
	}
	return int(info.State.LastSeq - info.State.Msgs), nil
}
