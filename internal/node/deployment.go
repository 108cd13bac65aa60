package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/store"
)

func (o *Options) validate() error {
	switch {
	case o.Cluster != nil && o.NATS != nil:
		return api.Invalidf("--nats replaces the embedded cluster: leave out --cluster-listen and --peers")
	case o.Cluster != nil:
		return o.Cluster.Validate()
	case o.NATS != nil:
		return o.NATS.Validate()
	}
	return nil
}

func (o *Options) deployment() string {
	switch {
	case o.Cluster != nil:
		return fmt.Sprintf("the cluster node %q", o.Cluster.Name)
	case o.NATS != nil:
		return fmt.Sprintf("the prefix %q on an existing NATS", o.NATS.Prefix)
	}
	return config.Alone
}

// prepareDeployment keeps a directory from being opened as what it is not. A
// single node's data may move: it is set aside as a backup, the seed, which
// plantSeed restores once the new deployment serves.
func (n *Node) prepareDeployment(ctx context.Context) error {
	had, err := n.dir.Deployment()
	if err != nil {
		return err
	}
	wanted := n.opts.deployment()
	_, statErr := os.Stat(n.dir.SeedPath())
	seeded := statErr == nil
	switch {
	case had == "", had == wanted && (!seeded || had != config.Alone): // nothing is in the way
	case seeded: // a move was cut short or is being taken back, and the seed has all the data
		err = n.dir.Clear()
	case had == config.Alone:
		n.log.Info("moving a single node's data", "to", wanted)
		if err = n.makeSeed(ctx); err == nil {
			seeded, err = true, n.dir.Clear()
		}
	default:
		return api.Invalidf("%s holds the data of %s, and these flags make it %s: give the flags that it had, or another --data; "+
			"to move data, use `gateway backup` and `gateway restore`", n.dir.Path(), had, wanted)
	}
	if err != nil {
		return err
	}
	n.seeding.Store(seeded)
	if had == wanted {
		return nil
	}
	return n.dir.SetDeployment(wanted)
}

func (n *Node) makeSeed(ctx context.Context) (err error) {
	alone := &Node{log: n.log, dir: n.dir, name: n.name}
	c, err := alone.openCore(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	writer, err := c.store.Lead(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	return SaveBackup(n.dir.SeedPath(), func(file io.Writer) error {
		return writer.Backup(ctx, file, func(*store.Tx) bool { return true })
	})
}

// SaveBackup has a backup written beside path, verifies what reached the
// file, and only then gives it that name.
func SaveBackup(path string, write func(io.Writer) error) error {
	return config.ReplaceFile(path, func(file *os.File) error {
		if err := write(file); err != nil {
			return err
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return store.VerifyBackup(file)
	})
}

func (n *Node) plantSeed(ctx context.Context, admin *sdk.Client) error {
	if !n.seeding.Load() {
		return nil
	}
	seed, err := os.Open(n.dir.SeedPath())
	if err != nil {
		return err
	}
	defer seed.Close()
	if _, err := admin.Restore(ctx, seed); err != nil {
		return fmt.Errorf("this node's earlier data could not be given to %s: %w. It is safe in %s: "+
			"start as a single node to have it back, or move that file away to join without it", n.opts.deployment(), err, seed.Name())
	}
	if err := config.RemoveFile(seed.Name()); err != nil {
		return err
	}
	n.seeding.Store(false)
	return admin.Ready(ctx)
}
