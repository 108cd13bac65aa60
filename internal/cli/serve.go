package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/sdk"
)

const (
	// serveTokenName marks the tokens of the workers that serve runs.
	serveTokenName = "workers of gateway serve"

	firstRestart, lastRestart = time.Second, 5 * time.Minute
)

// logFlags are common to the daemons, serve and watch.
type logFlags struct {
	LogLevel string `shared:"" default:"info" enum:"${levels}" placeholder:"LEVEL" help:"One of ${levels}. Default: ${default}."`
	LogJSON  bool   `shared:"" name:"log-json" help:"Log JSON lines."`
}

// ballastBytes are never touched, and so take no memory. They give a small heap that much more
// room between collections, where a higher GOGC would also let a large heap grow.
const ballastBytes = 64 << 20

// serveCmd holds the daemon's flags. Each has a plain variable, such as POSTLUDE_LISTEN.
type serveCmd struct {
	Listen  string   `default:"${listen}" placeholder:"HOST:PORT" help:"Where to serve HTTP. Default: ${default}."`
	Plugins []string `name:"plugin" sep:"none" placeholder:"DIR" help:"Install this plugin, and keep its worker.command running. Repeatable."`
	Grace   span     `placeholder:"DURATION" help:"How long running commands may go on once the gateway is asked to stop. Default: not at all."`
	logFlags

	Watch      serveWatchFlags `embed:""`
	Deployment deploymentFlags `embed:""`
}

func (serveCmd) Help() string {
	return "The first start writes admin.token into the data folder, unless " + adminTokenVariable + " gives one. " +
		"A cluster's nodes share " + clusterSecretVariable + ". " +
		"SIGTERM or Ctrl-C stops the workers and then drains. A second signal exits at once.\n\n" +
		examples("gateway serve", "gateway serve --data /var/lib/postlude --plugin ./notes --log-json",
			"gateway serve --name a --cluster-listen :7481 --peers a:7481,b:7481,c:7481")
}

func (cmd *serveCmd) Run(ctx context.Context, c *console, g *globals) error {
	if err := cmd.serve(ctx, c, g); !interrupted(ctx, err) {
		return err
	}
	return nil // it was asked to stop while starting
}

func (cmd *serveCmd) serve(ctx context.Context, c *console, g *globals) (err error) {
	manifests, err := cmd.loadPlugins()
	if err != nil {
		return err
	}
	watching, err := cmd.Watch.prepare(g, cmd.Watch.Paths)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	log := c.logger(cmd.LogLevel, cmd.LogJSON)
	opts := cmd.Deployment.options(c.Getenv)
	opts.DataDir, opts.Listen, opts.Logger = g.Data, cmd.Listen, log
	opts.Prepare = func(ctx context.Context, admin *sdk.Client) error {
		// Before any host is served, since a new consumer gets only the sessions that end after it.
		for _, manifest := range manifests {
			installed, err := install(ctx, admin, manifest, false)
			if err != nil {
				return advise(err, api.CodeNeedsForce,
					"Serve without this --plugin, run "+c.command("plugin install --force", manifest.Dir)+", and start again.")
			}
			log.Info("installed", "plugin", installed.ID, "consumers", len(installed.Consumers), "workers", manifest.Worker.Command != nil)
		}
		return nil
	}
	gateway, err := startGateway(ctx, c, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gateway.close()) }()

	tokenName := serveTokenName + " on " + gateway.node.Name()
	if err := gateway.revokeTokens(ctx, tokenName); err != nil {
		return err
	}

	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := gateway.whileUp(ctx)
	defer stop()
	stopWatching, err := gateway.watch(ctx, watching, log)
	if err != nil {
		return err
	}
	defer stopWatching()
	for _, manifest := range manifests {
		if manifest.Worker.Command != nil {
			workers.Go(func() {
				keepWorking(ctx, gateway, shift{manifest: manifest, tokenName: tokenName, grace: cmd.Grace, log: log.With("plugin", manifest.ID)})
			})
		}
	}
	log.Info("serving", "url", gateway.node.URL(), "data", g.Data)
	<-ctx.Done()
	log.Info("stopping")
	return nil
}

// loadPlugins checks every plugin before anything is started.
func (cmd *serveCmd) loadPlugins() (manifests []*config.Manifest, err error) {
	folders := map[string]string{}
	for _, dir := range cmd.Plugins {
		manifest, err := loadPlugin(dir)
		if err != nil {
			return nil, err
		}
		if other, taken := folders[manifest.ID]; taken {
			return nil, fmt.Errorf("%s and %s are both the plugin %q: give --plugin for one of them", other, dir, manifest.ID)
		}
		folders[manifest.ID] = dir
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

// keepWorking runs a plugin's workers until ctx ends. Their failure never stops the gateway.
func keepWorking(ctx context.Context, gateway *localGateway, s shift) {
	// The pause grows because a failure may come after costly work, which a restart repeats.
	for rest := firstRestart; ; rest = min(2*rest, lastRestart) {
		err := gateway.work(ctx, s)
		switch code := api.CodeOf(err); {
		case ctx.Err() != nil:
			return
		case code == api.CodeUnauthenticated || code == api.CodeNotFound:
			s.log.Warn("the workers have stopped until the next start: their token was revoked, or the plugin removed")
			return
		}
		s.log.Error("the workers have failed, and will start again", "in", rest, "error", err)
		if !pause.For(ctx, rest) {
			return
		}
	}
}
