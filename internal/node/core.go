package node

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/store"
)

// vetCadence is how often an existing NATS is asked again whether it syncs.
const vetCadence = 10 * time.Second

// core is the broker and the store. It is replaced if the broker gives up on its files.
type core struct {
	node   *Node
	broker *broker.Broker
	store  *store.Store
	term   atomic.Pointer[term] // nil while this gateway is not the writer
	link   link

	background sync.WaitGroup
	end        context.CancelCauseFunc
}

func (n *Node) openCore(ctx context.Context) (*core, error) {
	c := &core{node: n}
	lifetime, end := context.WithCancelCause(context.Background())
	c.end = end

	var err error
	c.broker, err = broker.Open(ctx, broker.Options{
		Dir: n.dir.BrokerPath(), Cluster: n.opts.Cluster, NATS: n.opts.NATS, Logger: n.log,
		Connected: func(b *broker.Broker) error { return c.attend(lifetime, b) },
	})
	if err == nil {
		c.store, err = store.Open(store.Options{Dir: n.dir.PebblePath(), Name: n.name, Broker: c.broker, Logger: n.log})
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *core) close() (err error) {
	c.end(nil)
	c.background.Wait()
	c.link.close()
	if c.store != nil {
		err = c.store.Close()
	}
	if c.broker != nil {
		c.broker.Close()
	}
	return err
}

// run follows and leads by turns. It returns nil once the context ends.
func (c *core) run(parent context.Context) error {
	c.node.setCore(c)
	defer c.node.setCore(nil)
	ctx, fail := context.WithCancelCause(parent)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer fail(nil)
	watchers.Go(func() { c.store.KeepLean(ctx) })
	if !c.broker.Alone() {
		watchers.Go(func() { c.store.KeepScrubbed(ctx) })
		watchers.Go(func() { fail(c.watchDisk(ctx)) })
		watchers.Go(func() {
			for pause.For(ctx, vetCadence) {
				if err := c.broker.Vet(ctx); errors.Is(err, broker.ErrUnsafe) {
					fail(err)
				}
			}
		})
	}

	for ctx.Err() == nil {
		writer, err := c.store.Lead(ctx)
		if err == nil {
			err = c.lead(ctx, writer)
			c.node.log.Debug("no longer the writer", "reason", err)
		} else if ctx.Err() == nil {
			return err
		}
		if store.Fatal(err) {
			return err
		}
	}
	if parent.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

// drain ends the long polls of the term, if there is one.
func (c *core) drain() {
	if t := c.term.Load(); t != nil {
		t.dispatch.Drain()
	}
}
