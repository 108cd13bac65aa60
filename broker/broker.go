// Package broker is the only importer of NATS. It runs the embedded server,
// or joins an existing one, and gives the rest of the gateway a journal,
// shelves of large objects, the stream that delivers claims, and a way for
// gateways to reach each other.
package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postlude-dev/postlude/config"
)

// DefaultPrefix starts every subject and, in capitals, every stream name.
const DefaultPrefix = "postlude"

const (
	// requestTimeout bounds one round trip. Callers that must know the outcome try again.
	requestTimeout = 5 * time.Second
	// electionPoll bounds a request that an election may swallow, and that is simply sent again.
	electionPoll = 400 * time.Millisecond
	// electionTime outlasts JetStream's choice of a new leader.
	electionTime = 15 * time.Second
	// reportCadence is how often a long wait is logged.
	reportCadence = 10 * time.Second
)

// Options say where a broker is. With neither Cluster nor NATS, it is embedded and opens no port.
type Options struct {
	Dir     string // where the embedded server keeps its streams
	Cluster *config.Cluster
	NATS    *config.NATS
	Logger  hclog.Logger

	// Connected, if set, is called before Open waits for the streams.
	Connected func(*Broker) error
}

// Broker is a connection to JetStream, and the embedded server behind it if there is one.
type Broker struct {
	Journal *Journal
	Objects *Shelf

	opts     Options
	server   *server.Server
	log      hclog.Logger
	prefix   string
	size     int // how many servers there are
	replicas int

	// Each kind of traffic has its own connection, so that a large upload
	// never stands in front of a commit.
	journal, bulk, claims, peers jetstream.JetStream
}

// Open connects, and creates the streams that are missing. In a cluster it
// waits for a majority of the nodes, or at the very first start for all of
// them, and then for this node's copies to catch up.
func Open(ctx context.Context, opts Options) (*Broker, error) {
	b := &Broker{opts: opts, log: opts.Logger, prefix: DefaultPrefix, size: 1}
	if err := b.open(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) open(ctx context.Context) error {
	reach := b.startServer
	if b.opts.NATS != nil {
		reach = b.external
	}
	url, options, err := reach()
	if err != nil {
		return err
	}
	for _, js := range b.connections() {
		conn, err := nats.Connect(url, append(options, nats.Name("postlude"), nats.ErrorHandler(b.logAsyncError))...)
		if err != nil {
			return fmt.Errorf("connect to NATS: %w", err)
		}
		if *js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout)); err != nil {
			conn.Close()
			return err
		}
	}
	if b.opts.NATS != nil {
		if b.size, err = b.vet(ctx); err != nil {
			return err
		}
	}
	// An even node would add a vote to win and no fault to survive.
	b.replicas = min(5, b.size-(b.size+1)%2)
	if b.opts.Connected != nil {
		if err := b.opts.Connected(b); err != nil {
			return err
		}
	}
	return b.awaitStreams(ctx)
}

func (b *Broker) awaitStreams(ctx context.Context) error {
	reported := time.Now()
	for {
		err := b.openStreams(ctx)
		if err == nil && b.opts.Cluster != nil {
			err = b.awaitCopies(ctx)
		}
		if err == nil || b.size == 1 || b.Broken() || ctx.Err() != nil {
			return err
		}
		if time.Since(reported) > reportCadence {
			reported = time.Now()
			b.log.Warn("waiting for the other nodes: a first start needs them all, "+
				"and each needs the same --peers and POSTLUDE_CLUSTER_SECRET", "last answer", err)
		}
		time.Sleep(electionPoll / 4)
	}
}

func (b *Broker) openStreams(ctx context.Context) (err error) {
	if b.size > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 3*electionPoll)
		defer cancel()
	}
	if b.Journal, err = b.openJournal(ctx); err == nil {
		b.Objects, err = b.openShelf(ctx, objectShelf, anyReplica)
	}
	return err
}

// Alone reports whether no other gateway can reach this broker.
func (b *Broker) Alone() bool { return b.opts.Cluster == nil && b.opts.NATS == nil }

// Reachable is false when it is already known that no write can be confirmed.
func (b *Broker) Reachable() bool {
	if b.opts.Cluster != nil {
		return 1+b.server.NumRemotes() > b.size/2
	}
	return b.journal.Conn().IsConnected()
}

// Broken reports whether the embedded server has given up on its files, as it
// does on a full disk. Only a new Broker helps then.
func (b *Broker) Broken() bool {
	return b.server != nil && (!b.server.Running() || !b.server.JetStreamEnabled())
}

// Close disconnects and stops the embedded server, which first hands over
// whatever it leads. Closing twice is safe.
func (b *Broker) Close() {
	for _, js := range b.connections() {
		if *js != nil {
			(*js).Conn().Close()
		}
	}
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
}

func (b *Broker) connections() []*jetstream.JetStream {
	return []*jetstream.JetStream{&b.journal, &b.bulk, &b.claims, &b.peers}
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

// source says who answers a stream's reads.
type source bool

const (
	anyReplica source = true // which may not yet have what was just written
	leaderOnly source = false
)

// durableStream opens a replicated stream, creating it if need be.
func (b *Broker) durableStream(ctx context.Context, js jetstream.JetStream, name, subject string, reads source) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, b.streamName(name))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: b.streamName(name), Subjects: []string{subject},
			Storage: jetstream.FileStorage, Replicas: b.replicas, AllowDirect: reads == anyReplica,
		})
	} else if err == nil && b.replicas > 1 && stream.CachedInfo().Config.Replicas == 1 { // from before the server had peers
		config := stream.CachedInfo().Config
		config.Replicas = b.replicas
		stream, err = js.UpdateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", b.streamName(name), err)
	}
	return stream, nil
}
