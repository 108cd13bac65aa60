package main

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/agent"
	"github.com/postlude-dev/postlude/sdk"
)

type runCmd struct {
	Concurrency int           `default:"1" help:"How many claims to work at once."`
	UntilIdle   bool          `help:"Exit once the plugin's work is settled, retries and deferrals included."`
	Timeout     time.Duration `default:"${timeout}" help:"How long the command may run for one claim."`
	View        api.View      `default:"conversation" enum:"conversation,full" help:"The transcript that the command gets: conversation or full."`
	EffectKind  string        `placeholder:"KIND" help:"Claim only this effect kind."`
	SubCursor   string        `placeholder:"NAME" help:"Claim only this sub-cursor."`
	Lane        *string       `placeholder:"ID" help:"Claim only in this lane."`
	Lease       time.Duration `placeholder:"D" help:"How soon a claim comes back if this process dies. Default: the consumer's lease."`
	Grace       time.Duration `placeholder:"D" help:"How long commands may go on after SIGTERM or Ctrl-C. Default: not at all."`
	Dir         string        `placeholder:"DIR" help:"Where the command runs. Default: here."`
	StateDir    string        `placeholder:"DIR" help:"The plugin's private folder. Default: one in your state home."`
	LogLevel    string        `default:"info" enum:"debug,info,warn,error,off" help:"debug, info, warn, error or off."`

	Command []string `arg:"" name:"cmd" help:"The program and its arguments, after --. No shell is used."`
}

func (runCmd) Help() string {
	return `The command gets the claim as JSON on stdin. Exit code 0 means processed, 75 deferred, 65 failed for good, and any other a failure to retry.

Example:

  consumer-agent run --concurrency 4 -- python3 learn.py`
}

func (c *runCmd) Validate() error {
	if c.Concurrency < 1 || c.Timeout <= 0 {
		return errors.New("--concurrency and --timeout must be more than 0")
	}
	return nil
}

func (c *runCmd) Run(ctx context.Context, client *sdk.Client, globals *commands, p process) error {
	defer client.Close()
	// A daemon waits for its gateway, but a script should hear of a wrong address.
	if c.UntilIdle {
		if err := client.Ready(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return agent.Run(ctx, client, agent.Options{
		Command: c.Command, Dir: c.Dir, Token: globals.Token, StateDir: c.StateDir,
		Concurrency: c.Concurrency, UntilIdle: c.UntilIdle, View: c.View,
		Timeout: c.Timeout, Lease: c.Lease, Grace: c.Grace,
		EffectKind: c.EffectKind, SubCursor: c.SubCursor, LaneID: c.Lane,
		Stdout: p.stdout, Stderr: p.stderr,
		Logger: hclog.New(&hclog.LoggerOptions{Name: "consumer-agent", Level: hclog.LevelFromString(c.LogLevel), Output: p.stderr}),
	})
}
