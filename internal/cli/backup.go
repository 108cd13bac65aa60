package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/postlude-dev/postlude/internal/node"
	"github.com/postlude-dev/postlude/store"
)

type backupCmd struct {
	File  string `arg:"" help:"The file to write."`
	Force bool   `help:"Replace the file if it exists."`
}

func (backupCmd) Help() string {
	return "The gateway goes on working meanwhile. The file gets its name only once it has been read back and verified. " +
		"It holds transcripts, so keep it private. Blobs with a TTL are left out.\n\n" +
		examples("gateway backup postlude.backup")
}

type backupFile struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func (cmd *backupCmd) Run(ctx context.Context, op *operator) error {
	if existing, err := os.Lstat(cmd.File); err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name a file to write", cmd.File)
	} else if err == nil && !cmd.Force {
		return advised{fmt.Errorf("%s exists", cmd.File), "Choose another name, or add --force to replace it."}
	}
	saved := backupFile{File: cmd.File}
	err := node.SaveBackup(cmd.File, func(file io.Writer) error {
		backup, err := op.gateway.Backup(ctx)
		if err != nil {
			return err
		}
		defer backup.Close()
		saved.Bytes, err = io.Copy(file, backup)
		return err
	})
	if err != nil {
		return err
	}
	return op.answer(saved, func() { op.say("Wrote and verified %s (%s).", saved.File, size(saved.Bytes)) })
}

type restoreCmd struct {
	File   string `arg:"" help:"A file that backup wrote."`
	DryRun bool   `help:"Only verify the file."`
}

func (restoreCmd) Help() string {
	return "The target must have no sessions and no plugins. It is a running gateway or cluster or, with none running on --data, " +
		"that folder as a single node. The backup's tokens work again, beside the target's own.\n\n" +
		examples("gateway restore --data /var/lib/postlude postlude.backup", "gateway restore --dry-run postlude.backup")
}

func (cmd *restoreCmd) Run(ctx context.Context, c *console, g *globals) (err error) {
	file, err := os.Open(cmd.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := store.VerifyBackup(file); err != nil {
		return fmt.Errorf("%s: %w", cmd.File, err)
	}
	verified := backupFile{File: cmd.File}
	if verified.Bytes, err = file.Seek(0, io.SeekEnd); err != nil {
		return err
	} else if cmd.DryRun {
		return c.answer(verified, func() { c.say("%s is whole (%s).", cmd.File, size(verified.Bytes)) })
	}

	target, release, err := restoreTarget(ctx, c, g)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	if _, err := target.gateway.Restore(ctx, file); err != nil {
		return err
	}
	if err := target.gateway.Ready(ctx); err != nil {
		return err
	}
	return c.answer(verified, func() { c.say("Restored %s (%s).", cmd.File, size(verified.Bytes)) })
}

func restoreTarget(ctx context.Context, c *console, g *globals) (target *operator, release func() error, err error) {
	if g.URL != "" || isServed(g.Data) {
		target, err = connect(ctx, c, g)
		return target, func() error { return nil }, err
	}
	local, err := startGateway(ctx, c, node.Options{DataDir: g.Data, Listen: freePort, Logger: c.logger("error", false)})
	if err != nil {
		return nil, nil, err
	}
	return local.operator, local.close, nil
}
