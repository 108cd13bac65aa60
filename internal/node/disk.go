package node

import (
	"context"
	"errors"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/store"
)

// A gateway that stands alone just refuses writes while its disk is full. One
// of several cannot refuse what the others commit, so it leaves them until there is room.
const diskCadence = 100 * time.Millisecond

var errCramped = errors.New("this gateway's disk is nearly full, and another has room to be the writer")

// watchDisk returns when the core should close, and says why.
func (c *core) watchDisk(ctx context.Context) error {
	hasRoom := func(p presence) bool { return p.Node.Role == api.NodeFollower && !p.Node.DiskFull }
	for pause.For(ctx, diskCadence) {
		if err := store.CheckRoom(c.node.dir.Path()); err != nil {
			return err
		}
		if _, full := c.store.Disk(); full && c.term.Load() != nil && c.node.roster.has(hasRoom) {
			return errCramped
		}
	}
	return nil
}

// awaitRoom reports whether the context is still live.
func (n *Node) awaitRoom(ctx context.Context) bool {
	if n.opts.Cluster != nil || n.opts.NATS != nil {
		for store.CheckRoom(n.dir.Path()) != nil && pause.For(ctx, reopenPause) {
		}
	}
	return ctx.Err() == nil
}

// whyClosed is the answer of a gateway that has no store to serve from.
func (n *Node) whyClosed() *api.Error {
	if full, ok := errors.AsType[*api.Error](store.CheckRoom(n.dir.Path())); ok {
		return full
	}
	return errStarting
}
