package broker

import (
	"context"

	"github.com/nats-io/nats.go"
)

// Broadcast sends a message to every gateway that handles a topic, this one included.
func (b *Broker) Broadcast(topic string, body []byte) error {
	return b.peers.Conn().Publish(b.subject("peers", topic), body)
}

// Call sends a message to the gateway that handles a topic, and returns its answer.
func (b *Broker) Call(ctx context.Context, topic string, body []byte) ([]byte, error) {
	answer, err := b.peers.Conn().RequestWithContext(ctx, b.subject("peers", topic), body)
	if err != nil {
		return nil, err
	}
	return answer.Data, nil
}

// Handle answers a topic's messages, one at a time, until stop is called.
func (b *Broker) Handle(topic string, handler func(body []byte) (answer []byte)) (stop func(), err error) {
	subscription, err := b.peers.Conn().Subscribe(b.subject("peers", topic), func(message *nats.Msg) {
		if answer := handler(message.Data); message.Reply != "" {
			_ = message.Respond(answer) // the caller times out
		}
	})
	return func() { _ = subscription.Unsubscribe() }, err // it fails only once the connection has closed
}
