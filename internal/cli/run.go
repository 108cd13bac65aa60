package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
)

// runTokenName marks the tokens of the workers that run starts.
const runTokenName = "workers of gateway run"

type runCmd struct {
	Plugin string `required:"" shared:"" placeholder:"DIR" help:"The plugin's folder, which holds openclaw.plugin.json."`
	transcriptArgs

	Concurrency uint16    `placeholder:"N" help:"How many commands run at once. Default: the manifest's worker.concurrency."`
	Timeout     span      `placeholder:"DURATION" help:"The run limit of one command. Default: the manifest's worker.timeoutMs."`
	View        *api.View `enum:"full,conversation" placeholder:"VIEW" help:"What the command reads: full or conversation. Default: the manifest's worker.view."`

	Redrive  bool   `help:"Also try the plugin's dead claims again."`
	Replay   bool   `help:"Also give the plugin the sessions that it has had."`
	Force    bool   `help:"Release the open claims of consumers that the manifest drops."`
	LogLevel string `shared:"" default:"warn" enum:"${levels}" placeholder:"LEVEL" help:"One of ${levels}. Default: ${default}."`
}

func (runCmd) Help() string {
	return "It starts a gateway, or uses the one running on --data, and works until the plugin's claims are settled. " +
		"A second run does only what is new to the plugin. The plugin's output goes to stdout, and a summary to stderr. " +
		"It exits 1 if a claim died or a file was refused.\n\n" + examples(
		"gateway run --plugin ./notes ~/.claude/projects",
		"gateway run --plugin ./notes --redrive --concurrency 8 sessions/ > notes.txt")
}

func (cmd *runCmd) Run(ctx context.Context, c *console, g *globals) (err error) {
	manifest, err := cmd.loadPlugin()
	if err := cmp.Or(err, cmd.check()); err != nil {
		return err
	}
	log := c.logger(cmd.LogLevel, false)
	gateway, err := startOrJoin(ctx, c, g.Data, log)
	if err != nil {
		return err
	}
	defer func() {
		if closing := gateway.close(); closing != nil {
			err = closing // and the likely cause of any other
		}
	}()
	ctx, stop := gateway.whileUp(ctx)
	defer stop()
	if err = cmd.work(ctx, gateway, manifest, log); err != nil && ctx.Err() != nil {
		return advised{context.Cause(ctx), "Nothing is lost. Run the same command again to go on."}
	}
	return err
}

// loadPlugin returns the manifest, with the flags laid over its worker.
func (cmd *runCmd) loadPlugin() (*config.Manifest, error) {
	manifest, err := loadPlugin(cmd.Plugin)
	switch {
	case err != nil:
		return nil, err
	case len(manifest.Declarations) == 0:
		return nil, fmt.Errorf(`%s would get no sessions: add "sessionConsumers": [{"effectKind": "my-work"}] to its manifest`, cmd.Plugin)
	case manifest.Worker.Command == nil:
		return nil, fmt.Errorf(`%s has nothing to run: add "worker": {"command": ["python3", "main.py"]} to its manifest`, cmd.Plugin)
	}
	worker := &manifest.Worker
	worker.Concurrency = cmp.Or(int(cmd.Concurrency), worker.Concurrency)
	worker.TimeoutMs = cmp.Or(int64(cmd.Timeout), worker.TimeoutMs)
	worker.View = *cmp.Or(cmd.View, &worker.View)
	return manifest, nil
}

func (cmd *runCmd) work(ctx context.Context, g *localGateway, manifest *config.Manifest, log hclog.Logger) error {
	installed, err := install(ctx, g.gateway, manifest, cmd.Force)
	if err != nil {
		return err
	}
	summary, err := beginSummary(ctx, g.operator, installed)
	if err != nil {
		return err
	}
	if summary.Import, err = cmd.send(ctx, g.operator, false); err != nil {
		return err
	}
	for _, consumer := range installed.Consumers {
		if err := cmd.give(ctx, g.operator, consumer, summary.Import.SessionIDs); err != nil {
			return err
		}
	}
	quiet := g.showBacklog(ctx, installed.ID)
	err = g.work(ctx, shift{manifest: manifest, tokenName: runTokenName, untilIdle: true, log: log})
	quiet()
	if err != nil {
		return err
	}
	if err := summary.complete(ctx, g.operator); err != nil {
		return err
	}
	return summary.print(g.aside())
}

// give makes claims for what is new to a consumer. The import made none for
// sessions that the gateway had before the consumer came.
func (cmd *runCmd) give(ctx context.Context, op *operator, consumer string, sessionIDs []string) error {
	if cmd.Redrive {
		if _, err := op.gateway.Redrive(ctx, api.DeadFilter{ConsumerID: consumer}); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(sessionIDs, api.MaxSessionIDs) {
		if _, err := op.gateway.Backfill(ctx, api.BackfillRequest{ConsumerID: consumer, SessionIDs: some, Replay: cmd.Replay}); err != nil {
			return err
		}
	}
	return nil
}
