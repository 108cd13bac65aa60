// Package agent makes any executable a plugin: it runs a command for each claim.
package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/footprint"
	"github.com/postlude-dev/postlude/sdk"
	"github.com/postlude-dev/postlude/sdk/command"
)

// DefaultTimeout is the run limit of a command that is given none.
const DefaultTimeout = 30 * time.Minute

// Options say what to run, and for which claims. Command and Token are required.
type Options struct {
	Command  []string
	Dir      string // where the command runs; default: where we do
	Token    string // the client's own, for the command's environment
	StateDir string // default: a folder for the plugin in the user's state home

	Concurrency int           // default 1
	UntilIdle   bool          // return once the plugin's work is settled
	Timeout     time.Duration // for one claim
	Lease       time.Duration // default: the consumer's
	Grace       time.Duration // how long commands may go on after ctx ends
	View        api.View      // default: conversation

	EffectKind, SubCursor string
	LaneID                *string

	// Stdout gets each run's output in one piece, and Stderr gets it as it
	// comes. Neither is written concurrently. The default discards.
	Stdout, Stderr io.Writer
	Logger         hclog.Logger
	// OnDone is told how each claim ended. It may be called concurrently.
	OnDone func(sdk.Report)
}

type agent struct {
	Options
	env      []string
	stop     context.CancelCauseFunc
	contests *contests

	trail     *footprint.Recorder
	trailWarn sync.Once
}

// halt is a fault of this machine or of the options, which no claim should pay for.
type halt struct{ error }

// Run works the claims of the client's plugin until ctx ends, and then stops
// the commands, releases their claims and returns nil. If the command cannot be
// started, it returns a *command.StartError and no attempt is used.
func Run(ctx context.Context, client *sdk.Client, opts Options) error {
	if err := opts.prepare(); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a := &agent{Options: opts, env: environment(client.URL(), opts), stop: stop, contests: newContests(), trail: footprint.NewRecorder(opts.Dir)}
	defer a.trail.Close()
	err := client.Work(ctx, sdk.WorkOptions{
		Concurrency: opts.Concurrency, UntilIdle: opts.UntilIdle, View: opts.View,
		RunLimit: opts.Timeout, Lease: opts.Lease, Grace: opts.Grace,
		EffectKind: opts.EffectKind, SubCursor: opts.SubCursor, LaneID: opts.LaneID,
		Logger: slog.New(logHandler{opts.Logger}), OnDone: a.done,
	}, a.work)
	if fault, ok := errors.AsType[halt](context.Cause(ctx)); ok {
		return fault.error
	}
	return err
}

func (o *Options) prepare() (err error) {
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	o.View = cmp.Or(o.View, api.ViewConversation)
	o.Stdout, o.Stderr = cmp.Or(o.Stdout, io.Discard), cmp.Or(o.Stderr, io.Discard)
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if info, err := os.Stat(o.Dir); err != nil || !info.IsDir() {
		return api.Invalidf("cannot run the command in %s, which is not a folder", o.Dir)
	}
	_, err = command.Find(o.Command, o.Dir)
	return err
}

// done follows every claim's ack.
func (a *agent) done(report sdk.Report) {
	if err := a.contests.settle(report); err != nil {
		a.stop(halt{err})
	}
	logReport(a.Logger, report)
	if a.OnDone != nil {
		a.OnDone(report)
	}
}
