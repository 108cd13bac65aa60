package broker

import (
	"github.com/nats-io/nats.go"

	"github.com/postlude-dev/postlude/lanes"
)

// PublishDiagnostic sends an event to whoever listens on
// <prefix>.diagnostics.<event>.<consumer>. The durable copy is the ledger's.
func (b *Broker) PublishDiagnostic(event, consumerID string, body []byte) error {
	return b.claims.Conn().Publish(b.subject("diagnostics", event, lanes.Token(consumerID)), body)
}

// SubscribeDiagnostics listens to every consumer's events of one kind.
func (b *Broker) SubscribeDiagnostics(event string, each func(subject string, body []byte)) (stop func() error, err error) {
	subscription, err := b.claims.Conn().Subscribe(b.subject("diagnostics", event, "*"), func(m *nats.Msg) { each(m.Subject, m.Data) })
	return subscription.Unsubscribe, err
}
