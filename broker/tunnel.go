package broker

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"net"
	"sync"

	"github.com/nats-io/nats.go"
)

// A tunnel is a byte stream between two gateways, carried by the broker, so
// that they need no other way to reach each other. Each message is a count
// and some bytes; no bytes, or a gap in the count, ends the stream.
//
// It has no flow control or keep-alive. HTTP/2, which runs over it, has both.
const (
	tunnelFrame = 64 << 10
	countBytes  = 8
)

// Dial opens a tunnel to the gateway that listens on a topic.
func (b *Broker) Dial(ctx context.Context, topic string) (net.Conn, error) {
	id := rand.Text()
	conn, err := b.tunnel(id, "down", "up")
	if err != nil {
		return nil, err
	}
	if _, err := b.Call(ctx, topic, []byte(id)); err != nil {
		_ = conn.Close() // a pipe's never fails
		return nil, err
	}
	return conn, nil
}

// Listen accepts the tunnels that other gateways dial to a topic.
func (b *Broker) Listen(topic string) (net.Listener, error) {
	l := &tunnelListener{topic: topic, accepted: make(chan net.Conn), closed: make(chan struct{})}
	stop, err := b.Handle(topic, func(id []byte) []byte {
		if conn, err := b.tunnel(string(id), "up", "down"); err == nil {
			select {
			case l.accepted <- conn:
			case <-l.closed:
				_ = conn.Close() // a pipe's never fails
			}
		}
		return nil
	})
	l.close = sync.OnceFunc(func() {
		stop()
		close(l.closed)
	})
	return l, err
}

func (b *Broker) tunnel(id, inward, outward string) (net.Conn, error) {
	conn := b.peers.Conn()
	theirs, ours := net.Pipe()

	var received uint64
	subscription, err := conn.Subscribe(b.subject("tunnels", id, inward), func(message *nats.Msg) {
		sound := len(message.Data) > countBytes && binary.BigEndian.Uint64(message.Data) == received
		if received++; sound {
			_, _ = ours.Write(message.Data[countBytes:]) // if it is closed, the pump is ending too
		} else {
			_ = ours.Close()
		}
	})
	if err != nil {
		return nil, err
	}

	go func() {
		defer ours.Close()
		defer func() { _ = subscription.Unsubscribe() }() // it fails only once the connection has closed
		subject, frame := b.subject("tunnels", id, outward), make([]byte, countBytes+tunnelFrame)
		for sent := uint64(0); ; sent++ {
			n, err := ours.Read(frame[countBytes:])
			binary.BigEndian.PutUint64(frame, sent)
			if conn.Publish(subject, frame[:countBytes+n]) != nil || err != nil {
				return
			}
		}
	}()
	return theirs, nil
}

type tunnelListener struct {
	topic    string
	accepted chan net.Conn
	closed   chan struct{}
	close    func()
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.close()
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return &net.UnixAddr{Net: "nats", Name: l.topic} }
