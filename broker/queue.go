package broker

import (
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postlude-dev/postlude/lanes"
)

// MaxPull is the most messages that a queue may have asked for and not yet got.
const MaxPull = 4096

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

// Queue is one consumer id's stream and its durable pull consumer.
type Queue struct {
	claims          *Claims
	consumerID      string
	stream, durable string
	subject         string
	pullSubject     string
	inbox           string
	subscriptions   []*nats.Subscription
}

// Queue listens for a consumer's messages. Offers and pulls
// work after Configure. Each callback has a goroutine of its own. exhausted
// gets the body of a message that reached MaxDeliver and has been removed.
func (c *Claims) Queue(consumerID string, deliver func(Delivery), exhausted func(body []byte)) *Queue {
	durable := lanes.Token(consumerID)
	stream := c.broker.streamName(claimStream + "_" + durable)
	q := &Queue{
		claims:      c,
		consumerID:  consumerID,
		stream:      stream,
		durable:     durable,
		subject:     c.broker.subject(claimStream, durable, ""),
		pullSubject: "$JS.API.CONSUMER.MSG.NEXT." + stream + "." + durable,
		inbox:       c.conn.NewInbox(),
	}
	handlers := map[string]nats.MsgHandler{
		q.inbox: func(message *nats.Msg) {
			if message.Reply != "" { // else a status, not an offer
				deliver(Delivery{Body: message.Data, reply: message.Reply})
			}
		},
		"$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES." + stream + "." + durable: func(advisory *nats.Msg) {
			body, err := q.removeExhausted(advisory.Data)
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
		if c.note(err); err == nil {
			q.subscriptions = append(q.subscriptions, subscription)
		}
	}
	return q
}

func (q *Queue) removeExhausted(advisory []byte) ([]byte, error) {
	var event struct {
		Sequence uint64 `json:"stream_seq"`
	}
	if err := json.Unmarshal(advisory, &event); err != nil {
		return nil, err
	}
	ctx := context.Background() // each call has the connection's timeout
	stream, err := q.claims.broker.claims.Stream(ctx, q.stream)
	if err != nil {
		return nil, err
	}
	message, err := stream.GetMsg(ctx, event.Sequence)
	if err != nil {
		return nil, err
	}
	return message.Data, stream.DeleteMsg(ctx, event.Sequence)
}

// Configure creates the stream and its pull consumer, or changes their terms.
func (q *Queue) Configure(ctx context.Context, terms Terms) error {
	b := q.claims.broker
	stream := jetstream.StreamConfig{Name: q.stream, Subjects: []string{q.subject + "*"}, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage}
	if b.opts.NATS != nil { // many servers allow no memory storage
		stream.Storage, stream.PersistMode = jetstream.FileStorage, jetstream.AsyncPersistMode
	} else if b.opts.Cluster != nil {
		stream.Placement = &jetstream.Placement{Tags: []string{nodeTag(b.opts.Cluster.Name)}}
	}
	if _, err := b.claims.CreateStream(ctx, stream); err != nil {
		return err
	}
	_, err := b.claims.CreateOrUpdateConsumer(ctx, q.stream, jetstream.ConsumerConfig{
		Durable:       q.durable,
		Metadata:      map[string]string{"consumerId": q.consumerID},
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

// Clear deletes the stream, as far as that can be done at once.
func (q *Queue) Clear(ctx context.Context) { q.claims.note(q.claims.delete(ctx, q.stream)) }

// Close stops listening.
func (q *Queue) Close() {
	for _, subscription := range q.subscriptions {
		q.claims.note(subscription.Unsubscribe())
	}
}

// Offer publishes a message under a lane's token.
func (q *Queue) Offer(laneToken string, body []byte) {
	q.claims.note(q.claims.conn.Publish(q.subject+laneToken, body))
}

// Pull asks for the next count messages, whenever they come.
func (q *Queue) Pull(count int) {
	q.claims.note(q.claims.conn.PublishRequest(q.pullSubject, q.inbox, strconv.AppendInt(nil, int64(count), 10)))
}

// Ack removes a delivered message.
func (q *Queue) Ack(d Delivery) { q.claims.note(q.claims.conn.Publish(d.reply, nil)) }

// InProgress restarts a delivered message's AckWait.
func (q *Queue) InProgress(d Delivery) { q.claims.note(q.claims.conn.Publish(d.reply, []byte("+WPI"))) }
