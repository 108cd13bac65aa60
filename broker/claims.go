package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postlude-dev/postlude/lanes"
)

// MaxPull is the most messages that a queue may have asked for and not yet got.
const MaxPull = 4096

const (
	claimStream  = "claims"
	maxConsumers = 1 << 16
)

// Claims is the work-queue stream that carries offers. It is not synced and
// may lose or repeat messages: the ledger can rebuild it.
//
// For the same reason it has one replica, on the writer's own node. Each new
// writer starts it afresh, so a second copy would never be read.
type Claims struct {
	broker *Broker
	conn   *nats.Conn
	config jetstream.StreamConfig
}

// ResetClaims gives an empty claim stream with no consumers.
func (b *Broker) ResetClaims(ctx context.Context) (*Claims, error) {
	c := &Claims{broker: b, conn: b.claims.Conn(), config: jetstream.StreamConfig{
		Name: b.streamName(claimStream), Subjects: []string{b.subject(claimStream, "*", "*")},
		Retention: jetstream.WorkQueuePolicy, MaxConsumers: maxConsumers,
		Storage: jetstream.FileStorage, PersistMode: jetstream.AsyncPersistMode,
	}}
	if cluster := b.opts.Cluster; cluster != nil {
		c.config.Placement = &jetstream.Placement{Tags: []string{nodeTag(cluster.Name)}}
	}
	for began := time.Now(); ; {
		// Past an election, this node may be cut off from the cluster's leader alone, and another writer may fare better.
		if err := c.reset(ctx); err == nil || b.size == 1 || ctx.Err() != nil || time.Since(began) > electionTime {
			return c, err
		}
		time.Sleep(electionPoll / 20)
	}
}

func (c *Claims) reset(ctx context.Context) error {
	js := c.broker.claims
	deleteWait, createWait := requestTimeout, requestTimeout
	if c.broker.size > 1 {
		deleteWait, createWait = electionPoll/2, electionPoll
	}
	// A node that has died does not answer for its stream, though the deletion takes effect.
	deleting, cancel := context.WithTimeout(ctx, deleteWait)
	defer cancel()
	deleteErr := js.DeleteStream(deleting, c.config.Name)

	creating, cancel := context.WithTimeout(ctx, createWait)
	defer cancel()
	stream, err := js.CreateStream(creating, c.config)
	if err == nil && stream.CachedInfo().State.Consumers > 0 {
		err = errors.Join(errors.New("the old one is still there"), deleteErr)
	}
	if err != nil {
		return fmt.Errorf("create the claim stream: %w", err)
	}
	return nil
}

// Terms are a pull consumer's lease and attempt limit.
type Terms struct {
	AckWait    time.Duration
	MaxDeliver int
}

// Delivery is a message that a pull brought.
type Delivery struct {
	Body  []byte
	reply string
}

// Queue is one consumer id's subjects and its durable pull consumer.
type Queue struct {
	claims        *Claims
	consumerID    string
	durable       string
	subject       string
	pullSubject   string
	inbox         string
	subscriptions []*nats.Subscription
}

// Queue listens for a consumer's messages. Offers may be made at once; pulls
// work after Configure. Each callback has a goroutine of its own. exhausted
// gets the body of a message that reached MaxDeliver and has been removed.
func (c *Claims) Queue(consumerID string, deliver func(Delivery), exhausted func(body []byte)) *Queue {
	durable := lanes.Token(consumerID)
	q := &Queue{
		claims:      c,
		consumerID:  consumerID,
		durable:     durable,
		subject:     c.broker.subject(claimStream, durable, ""),
		pullSubject: "$JS.API.CONSUMER.MSG.NEXT." + c.config.Name + "." + durable,
		inbox:       c.conn.NewInbox(),
	}
	handlers := map[string]nats.MsgHandler{
		q.inbox: func(message *nats.Msg) {
			if message.Reply != "" { // else a status, not an offer
				deliver(Delivery{Body: message.Data, reply: message.Reply})
			}
		},
		"$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES." + c.config.Name + "." + durable: func(advisory *nats.Msg) {
			body, err := c.removeExhausted(advisory.Data)
			if err != nil {
				c.broker.log.Debug("max-deliver advisory left to the sweep", "error", err)
				return
			}
			exhausted(body)
		},
	}
	for subject, handler := range handlers {
		// With a valid subject, only a closed connection refuses, and then all else fails too.
		subscription, err := c.conn.Subscribe(subject, handler)
		if q.note(err); err == nil {
			q.subscriptions = append(q.subscriptions, subscription)
		}
	}
	return q
}

func (c *Claims) removeExhausted(advisory []byte) ([]byte, error) {
	var event struct {
		Sequence uint64 `json:"stream_seq"`
	}
	if err := json.Unmarshal(advisory, &event); err != nil {
		return nil, err
	}
	ctx := context.Background() // each call has the connection's timeout
	stream, err := c.broker.claims.Stream(ctx, c.config.Name)
	if err != nil {
		return nil, err
	}
	message, err := stream.GetMsg(ctx, event.Sequence)
	if err != nil {
		return nil, err
	}
	return message.Data, stream.DeleteMsg(ctx, event.Sequence)
}

// Configure creates the pull consumer or changes its terms.
func (q *Queue) Configure(ctx context.Context, terms Terms) error {
	_, err := q.claims.broker.claims.CreateOrUpdateConsumer(ctx, q.claims.config.Name, jetstream.ConsumerConfig{
		Durable:       q.durable,
		Metadata:      map[string]string{"consumerId": q.consumerID},
		FilterSubject: q.subject + "*",
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       terms.AckWait,
		MaxDeliver:    terms.MaxDeliver,
		MaxAckPending: -1,
		MaxWaiting:    2 * MaxPull,
		// A new writer starts the stream afresh, so stored positions would never be read.
		MemoryStorage: true,
	})
	return err
}

// Clear deletes the pull consumer and its messages, and replaces the stream if it is gone or its server is.
func (q *Queue) Clear(ctx context.Context) error {
	stream, err := q.claims.broker.claims.Stream(ctx, q.claims.config.Name)
	if err != nil {
		return q.claims.reset(ctx)
	}
	if err := stream.DeleteConsumer(ctx, q.durable); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(q.subject+"*"))
}

// Close stops listening.
func (q *Queue) Close() {
	for _, subscription := range q.subscriptions {
		q.note(subscription.Unsubscribe())
	}
}

// Offer publishes a message under a lane's token.
func (q *Queue) Offer(laneToken string, body []byte) {
	q.note(q.claims.conn.Publish(q.subject+laneToken, body))
}

// Pull asks for the next count messages, whenever they come.
func (q *Queue) Pull(count int) {
	q.note(q.claims.conn.PublishRequest(q.pullSubject, q.inbox, strconv.AppendInt(nil, int64(count), 10)))
}

// Ack removes a delivered message.
func (q *Queue) Ack(d Delivery) { q.note(q.claims.conn.Publish(d.reply, nil)) }

// InProgress restarts a delivered message's AckWait.
func (q *Queue) InProgress(d Delivery) { q.note(q.claims.conn.Publish(d.reply, []byte("+WPI"))) }

// note only logs, since whatever an unconfirmed message would have done is
// made good from the ledger.
func (q *Queue) note(err error) {
	if err != nil {
		q.claims.broker.log.Debug("claim stream", "error", err)
	}
}
