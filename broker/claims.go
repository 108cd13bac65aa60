package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const claimStream = "claims"

// Claims are the work-queue streams that carry offers. They are not synced and
// may lose or repeat messages: the ledger can rebuild them.
//
// For the same reason each has one replica, on the writer's own node. A new
// writer starts them afresh, so a second copy would never be read.
//
// Each consumer has a stream to itself, since the server checks every ack
// against all the consumers of its stream.
type Claims struct {
	broker *Broker
	conn   *nats.Conn
}

// ResetClaims deletes every claim stream.
func (b *Broker) ResetClaims(ctx context.Context) (*Claims, error) {
	c := &Claims{broker: b, conn: b.claims.Conn()}
	for began := time.Now(); ; {
		names, err := c.streams(ctx)
		if err == nil && len(names) == 0 {
			return c, nil
		}
		// Past an election, this node may be cut off from the cluster's leader alone, and another writer may fare better.
		if err != nil && b.size == 1 || ctx.Err() != nil || time.Since(began) > electionTime {
			return nil, fmt.Errorf("delete the claim streams: %w", cmp.Or(err, errors.New("some are still there")))
		} else if err != nil {
			time.Sleep(electionPoll / 20)
		}
		var deletions sync.WaitGroup
		for _, name := range names {
			deletions.Go(func() { c.note(c.delete(ctx, name)) })
		}
		deletions.Wait()
	}
}

func (c *Claims) streams(ctx context.Context) (names []string, err error) {
	ctx, cancel := c.patience(ctx, electionPoll)
	defer cancel()
	listing := c.broker.claims.StreamNames(ctx, jetstream.WithStreamListSubject(c.broker.subject(claimStream, "*", "*")))
	for name := range listing.Name() {
		names = append(names, name)
	}
	return names, listing.Err()
}

// delete waits briefly. A node that has died does not answer for its stream, though the deletion takes effect.
func (c *Claims) delete(ctx context.Context, name string) error {
	ctx, cancel := c.patience(ctx, electionPoll/2)
	defer cancel()
	return c.broker.claims.DeleteStream(ctx, name)
}

func (c *Claims) patience(ctx context.Context, inCluster time.Duration) (context.Context, context.CancelFunc) {
	if c.broker.size > 1 {
		return context.WithTimeout(ctx, inCluster)
	}
	return context.WithTimeout(ctx, requestTimeout)
}

// note only logs, since whatever an unconfirmed message would have done is
// made good from the ledger.
func (c *Claims) note(err error) {
	if err != nil {
		c.broker.log.Debug("claim stream", "error", err)
	}
}
