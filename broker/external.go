package broker

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// external says how to connect to an existing NATS.
func (b *Broker) external() (url string, options []nats.Option, err error) {
	n := b.opts.NATS
	b.prefix = n.Prefix
	// Nothing is buffered while disconnected, so that a failed publish does not go out much later.
	options = []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectBufSize(-1), nats.PingInterval(2 * time.Second)}
	if n.Creds != "" {
		options = append(options, nats.UserCredentials(n.Creds))
	}
	if n.NKey != "" {
		key, err := nats.NkeyOptionFromSeed(n.NKey)
		if err != nil {
			return "", nil, fmt.Errorf("--nkey: %w", err)
		}
		options = append(options, key)
	}
	if n.User != "" {
		options = append(options, nats.UserInfo(n.User, n.Password))
	}
	if n.Token != "" {
		options = append(options, nats.Token(n.Token))
	}
	if n.TLSCert != "" {
		options = append(options, nats.ClientCert(n.TLSCert, n.TLSKey))
	}
	if n.TLSCA != "" {
		options = append(options, nats.RootCAs(n.TLSCA))
	}
	return n.URL, options, nil
}
