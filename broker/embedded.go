package broker

import (
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const startTimeout = 2 * time.Minute

func (b *Broker) startServer() (url string, connect []nats.Option, err error) {
	options := &server.Options{
		ServerName: "postlude",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   b.opts.Dir,
		SyncAlways: true,
		MaxPayload: 8 << 20,
		// Every ack has a subject of its own, which would only churn the cache.
		NoSublistCache: true,
		// The default cap is a share of the space that was free at the start.
		JetStreamMaxStore:  math.MaxInt64 / 16,
		JetStreamMaxMemory: 1 << 30,
		// Offers are not confirmed, so they can arrive faster than they are stored.
		StreamMaxBufferedMsgs: 1 << 20,
		// A peer that is down is dialled every second, and reported once a minute.
		ReconnectErrorReports: 60,
		ConnectErrorReports:   60,
	}
	if cluster := b.opts.Cluster; cluster != nil {
		if err := joinCluster(options, cluster); err != nil {
			return "", nil, err
		}
		b.size = len(options.Routes)
	}
	if b.server, err = server.NewServer(options); err != nil {
		return "", nil, fmt.Errorf("configure the embedded broker: %w", err)
	}
	log := &serverLog{Logger: b.log.Named("nats"), fatal: make(chan error, 1)}
	b.server.SetLoggerV2(log, false, false, false)
	b.server.Start()

	for began := time.Now(); time.Since(began) < startTimeout; {
		select {
		case err := <-log.fatal:
			return "", nil, fmt.Errorf("start the embedded broker in %s: %w", b.opts.Dir, err)
		default:
		}
		if b.server.ReadyForConnections(100 * time.Millisecond) {
			return "", []nats.Option{nats.InProcessServer(b.server), nats.Token(options.Authorization)}, nil
		}
	}
	return "", nil, fmt.Errorf("the embedded broker in %s did not become ready", b.opts.Dir)
}

// serverLog passes the server's messages to hclog. The server's own logger
// would end the process on a fatal error.
type serverLog struct {
	hclog.Logger
	fatal chan error
}

func (l *serverLog) Tracef(string, ...any)              {}
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Noticef(format string, args ...any) { l.Debug(fmt.Sprintf(format, args...)) }
func (l *serverLog) Warnf(format string, args ...any)   { l.Warn(fmt.Sprintf(format, args...)) }
func (l *serverLog) Errorf(format string, args ...any)  { l.Error(fmt.Sprintf(format, args...)) }

func (l *serverLog) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
