package broker

import "github.com/postlude-dev/postlude/lanes"

// PublishDiagnostic sends an event to whoever listens on
// <prefix>.diagnostics.<event>.<consumer>. The durable copy is the ledger's.
func (b *Broker) PublishDiagnostic(event, consumerID string, body []byte) error {
	return b.claims.Conn().Publish(b.subject("diagnostics", event, lanes.Token(consumerID)), body)
}
