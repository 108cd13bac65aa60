package cli

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/node"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/sdk"
)

const (
	freePort      = "127.0.0.1:0"
	pollEvery     = 100 * time.Millisecond
	handoverLimit = time.Minute // for another gateway to finish starting or stopping

	// guestsFile is locked, shared, by each run that uses a gateway it did not start.
	guestsFile = "guests.lock"
)

var errGatewayStopped = errors.New("the gateway has stopped")

// localGateway is a gateway on this machine, which serve and run give workers.
type localGateway struct {
	*operator
	dataDir string
	node    *node.Node // nil if another process runs it
	close   func() error
}

func startGateway(ctx context.Context, c *console, opts node.Options) (*localGateway, error) {
	opts.AdminToken = c.Getenv(adminTokenVariable)
	started, err := node.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	client, err := sdk.New(started.URL(), started.AdminToken())
	if err != nil {
		return nil, errors.Join(err, started.Close())
	}
	return &localGateway{&operator{c, client}, opts.DataDir, started, func() error {
		client.Close()
		return started.Close()
	}}, nil
}

// startOrJoin returns the gateway that is running on a data folder, or else starts one on a free port.
func startOrJoin(ctx context.Context, c *console, dataDir string, log hclog.Logger) (*localGateway, error) {
	for giveUp := time.Now().Add(handoverLimit); ; {
		if gateway, err := joinGateway(ctx, c, dataDir); gateway != nil || err != nil {
			return gateway, err
		}
		gateway, err := startGateway(ctx, c, node.Options{DataDir: dataDir, Listen: freePort, Logger: log})
		if err == nil {
			gateway.outlastGuests(ctx)
		}
		if !errors.Is(err, config.ErrDataDirBusy) || time.Now().After(giveUp) {
			return gateway, err
		}
		if !pause.For(ctx, pollEvery) {
			return nil, ctx.Err()
		}
	}
}

// joinGateway returns nil if no gateway is running.
func joinGateway(ctx context.Context, c *console, dataDir string) (*localGateway, error) {
	if !isServed(dataDir) {
		return nil, nil
	}
	guests := flock.New(filepath.Join(dataDir, guestsFile))
	if _, err := guests.TryRLockContext(ctx, pollEvery); err != nil {
		return nil, err
	}
	if !isServed(dataDir) {
		return nil, guests.Close()
	}
	op, err := connect(ctx, c, &globals{Data: dataDir})
	if err != nil {
		return nil, errors.Join(err, guests.Close())
	}
	return &localGateway{op, dataDir, nil, guests.Close}, nil
}

func isServed(dataDir string) bool {
	_, _, running := config.FindGateway(dataDir)
	return running
}

// outlastGuests makes close wait for the other runs that have joined, or for ctx.
func (g *localGateway) outlastGuests(ctx context.Context) {
	stop := g.close
	g.close = func() error {
		guests := flock.New(filepath.Join(g.dataDir, guestsFile))
		defer guests.Close()
		if alone, err := guests.TryLock(); !alone && err == nil {
			g.remark("Waiting for another run that is using this gateway.")
			_, _ = guests.TryLockContext(ctx, pollEvery) // if interrupted, they learn that it has stopped
		}
		if guests.Locked() {
			// With no other run left, any token of a run is from one that was killed.
			_ = g.revokeTokens(ctx, runTokenName)
		}
		return stop()
	}
}

// whileUp returns a context that also ends, with errGatewayStopped, when the gateway does.
func (g *localGateway) whileUp(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	return ctx, background(ctx, func(ctx context.Context) {
		defer cancel(errGatewayStopped)
		if g.node == nil {
			for pause.For(ctx, pollEvery) && isServed(g.dataDir) {
			}
			return
		}
		select {
		case <-ctx.Done():
		case <-g.node.Done():
		}
	})
}
