package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/internal/watch"
	"github.com/postlude-dev/postlude/sdk"
)

// watchFlags are common to watch and serve.
type watchFlags struct {
	Idle span `shared:"" default:"15m" placeholder:"DURATION" help:"How long a session must rest to count as ended. Default: ${default}."`
	filterFlags
}

// prepare checks the flags and paths, and leaves the cursor's folder to the caller.
func (f *watchFlags) prepare(g *globals, paths []string) (watch.Options, error) {
	if f.Idle <= 0 {
		return watch.Options{}, fmt.Errorf("--idle is %s, which would end a session at every line: give a time such as 15m", f.Idle.duration())
	}
	imports, err := f.options()
	return watch.Options{Paths: paths, Spool: g.spool(), Idle: f.Idle.duration(), Import: imports}, cmp.Or(err, checkPaths(paths))
}

type watchCmd struct {
	Paths []string `arg:"" optional:"" name:"path" help:"Folders or files to watch. Default: the usual places of the known hosts."`
	watchFlags
	Scopes []string `name:"scope" sep:"none" placeholder:"SCOPE" help:"Add this scope to every session. Repeatable."`
	logFlags
}

func (watchCmd) Help() string {
	return "It needs only a host token. Sessions that were over at the first scan are stored, and create no claims " +
		"without a backfill. On the gateway's own machine, serve --watch does the same.\n\n" +
		examples("gateway watch", "gateway watch --url https://gateway.example ~/.claude/projects --exclude ~/private")
}

func (cmd *watchCmd) Run(ctx context.Context, c *console, g *globals) error {
	log := c.logger(cmd.LogLevel, cmd.LogJSON)
	if len(cmd.Paths) == 0 {
		if cmd.Paths = findHosts(c, log); cmd.Paths == nil {
			return errors.New("found no sessions of Claude Code, Codex, OpenClaw or pi: name the folder to watch")
		}
	}
	opts, err := cmd.prepare(g, cmd.Paths)
	if err != nil {
		return err
	}
	opts.Dir, opts.Logger, opts.Import.Scopes = filepath.Join(g.hostDir(), "watch"), log, cmd.Scopes
	op, err := awaitGateway(ctx, c, g, log)
	if interrupted(ctx, err) {
		return nil
	} else if err != nil {
		return err
	}
	watcher, err := watch.Open(op.gateway, opts)
	if errors.Is(err, watch.ErrBusy) {
		return advised{err, "Give one gateway watch all the paths, or give each its own --data."}
	} else if err != nil {
		return err
	}
	defer watcher.Close()
	log.Info("watching", "paths", cmd.Paths, "idle", cmd.Idle.String())
	return watcher.Run(ctx)
}

func findHosts(c *console, log hclog.Logger) (paths []string) {
	for _, host := range watch.UsualPlaces(c.Getenv) {
		log.Info(choose(host.Found, "found ", "did not find ")+host.Name, "path", host.Path)
		if host.Found {
			paths = append(paths, host.Path)
		}
	}
	return paths
}

// awaitGateway is connect for a daemon, which may start before the network does.
func awaitGateway(ctx context.Context, c *console, g *globals, log hclog.Logger) (*operator, error) {
	op, err := connect(ctx, c, g)
	if errors.Is(err, sdk.ErrUnreachable) {
		log.Error("waiting for the gateway", "error", err)
	}
	for errors.Is(err, sdk.ErrUnreachable) && pause.For(ctx, time.Second) {
		op, err = connect(ctx, c, g)
	}
	return op, cmp.Or(ctx.Err(), err)
}

// serveWatchFlags are serve's flags for watching.
type serveWatchFlags struct {
	Paths []string `name:"watch" sep:"none" placeholder:"PATH" help:"Send the sessions in this folder or store as they end. Repeatable."`
	watchFlags
}

// watch runs a watcher until stop. With no paths it still serves the end hooks.
func (g *localGateway) watch(ctx context.Context, opts watch.Options, log hclog.Logger) (stop func(), err error) {
	opts.Dir, opts.Logger = filepath.Join(g.dataDir, "watch"), log.Named("watch")
	watcher, err := watch.Open(g.gateway, opts)
	if err != nil {
		return nil, err
	}
	return background(ctx, func(ctx context.Context) {
		defer watcher.Close()
		if err := watcher.Run(ctx); err != nil {
			log.Error("watching has stopped until the next start", "error", err)
		}
	}), nil
}
