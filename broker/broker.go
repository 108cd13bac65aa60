// Package broker is the only importer of NATS. It runs the embedded server
// and gives the rest of the gateway a journal, shelves of large objects and
// the stream that delivers claims.
package broker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// DefaultPrefix starts every subject and, in capitals, every stream name.
const DefaultPrefix = "postlude"

// requestTimeout bounds one round trip. Callers that must know the outcome try again.
const requestTimeout = 5 * time.Second

// Options say where a broker is.
type Options struct {
	Dir    string // where the embedded server keeps its streams
	Logger hclog.Logger
}

// Broker is a connection to JetStream, and the embedded server behind it.
type Broker struct {
	Journal *Journal
	Objects *Shelf

	server   *server.Server
	log      hclog.Logger
	prefix   string
	replicas int

	// Each kind of traffic has its own connection, so that a large upload
	// never stands in front of a commit.
	journal, bulk, claims jetstream.JetStream
}

// Open starts the embedded server and creates the streams that are missing.
func Open(ctx context.Context, opts Options) (*Broker, error) {
	embedded, err := startServer(opts)
	if err != nil {
		return nil, err
	}
	b := &Broker{server: embedded, log: opts.Logger, prefix: DefaultPrefix, replicas: 1}
	if err := b.connect(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) connect(ctx context.Context) (err error) {
	for _, js := range b.connections() {
		conn, err := nats.Connect("", nats.InProcessServer(b.server), nats.ErrorHandler(b.logAsyncError))
		if err != nil {
			return fmt.Errorf("connect to the broker: %w", err)
		}
		if *js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout)); err != nil {
			conn.Close()
			return err
		}
	}
	if b.Journal, err = b.openJournal(ctx); err != nil {
		return err
	}
	b.Objects, err = b.createShelf(ctx, "objects")
	return err
}

// Alone reports whether no other gateway can reach this broker.
func (b *Broker) Alone() bool { return true }

// Close disconnects and stops the embedded server. Closing twice is safe.
func (b *Broker) Close() {
	for _, js := range b.connections() {
		if *js != nil {
			(*js).Conn().Close()
		}
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

func (b *Broker) connections() []*jetstream.JetStream {
	return []*jetstream.JetStream{&b.journal, &b.bulk, &b.claims}
}

func (b *Broker) logAsyncError(_ *nats.Conn, _ *nats.Subscription, err error) {
	b.log.Warn("broker connection", "error", err)
}

func (b *Broker) subject(tokens ...string) string {
	return b.prefix + "." + strings.Join(tokens, ".")
}

func (b *Broker) streamName(name string) string {
	return strings.ToUpper(b.prefix + "_" + name)
}

// streamConfig is what all our streams share.
func (b *Broker) streamConfig(name, subject string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:     b.streamName(name),
		Subjects: []string{subject},
		Storage:  jetstream.FileStorage,
		Replicas: b.replicas,
	}
}
