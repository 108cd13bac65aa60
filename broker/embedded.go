package broker

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats-server/v2/server"
)

const startTimeout = 2 * time.Minute

func startServer(opts Options) (*server.Server, error) {
	embedded, err := server.NewServer(&server.Options{
		ServerName: "postlude",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   opts.Dir,
		SyncAlways: true,
		MaxPayload: 8 << 20,
		// The default cap is a share of the space that was free at the start.
		JetStreamMaxStore:  math.MaxInt64 / 2,
		JetStreamMaxMemory: 1 << 30,
		// Offers are not confirmed, so they can arrive faster than they are stored.
		StreamMaxBufferedMsgs: 1 << 20,
	})
	if err != nil {
		return nil, fmt.Errorf("configure the embedded broker: %w", err)
	}
	log := &serverLog{Logger: opts.Logger.Named("nats"), fatal: make(chan error, 1)}
	embedded.SetLoggerV2(log, false, false, false)
	embedded.Start()

	select {
	case err = <-log.fatal:
	default:
		if embedded.ReadyForConnections(startTimeout) {
			return embedded, nil
		}
		err = errors.New("it did not become ready")
	}
	embedded.Shutdown()
	embedded.WaitForShutdown()
	return nil, fmt.Errorf("start the embedded broker in %s: %w", opts.Dir, err)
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
