package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/adrg/xdg"

	"github.com/postlude-dev/postlude/internal/footprint"
	"github.com/postlude-dev/postlude/internal/spool"
	"github.com/postlude-dev/postlude/lanes"
)

// hookPatience is for a caller that neither writes nor closes stdin.
const hookPatience = 3 * time.Second

type hookCmd struct{}

func (hookCmd) Help() string {
	return "It reads the SessionEnd event of Claude Code or Codex from stdin, and leaves a notice for the " +
		"serve or watch that has the same --data, now or when that next starts. It always exits 0.\n\n" +
		examples(`echo '{"transcript_path": "/logs/a.jsonl"}' | gateway hook`)
}

// neededFor spares a hook the building of every other command, a good part of its time.
func (all *commands) neededFor(args []string) any {
	if !slices.Equal(args, []string{"hook"}) && (len(args) != 3 || args[0] != "hook" || args[1] != "--data") {
		return all
	}
	return &hookOnly{into: &all.Globals}
}

type hookOnly struct {
	Globals globals `embed:""`
	Hook    hookCmd `cmd:""`

	into *globals
}

// AfterApply hands the flags to the globals that commands are given.
func (h *hookOnly) AfterApply() error {
	*h.into = h.Globals
	return nil
}

// Run never fails, since a host would show that to its user, and a scan makes up for it.
func (hookCmd) Run(ctx context.Context, c *console, g *globals) error {
	if err := takeNotice(ctx, c, g); err != nil {
		c.remark("gateway: the end of the session was not noted: %s", err)
	}
	return nil
}

func takeNotice(ctx context.Context, c *console, g *globals) error {
	ctx, cancel := context.WithTimeoutCause(ctx, hookPatience, errors.New("no JSON value came on stdin"))
	defer cancel()
	notice, err := unlessCancelled(ctx, func() (spool.Notice, error) { return spool.Parse(c.Stdin) })
	if err != nil {
		return err
	}
	if c.Getenv(footprint.Variable) != "" {
		return footprint.NoteSession(notice.SessionID)
	}
	return g.spool().Add(notice)
}

// hostDir is where hooks and watchers keep what is meant for the gateway that
// --data names. The data folder itself may not exist yet, or on this machine.
func (g *globals) hostDir() string {
	data, _ := filepath.Abs(g.Data) // with no working directory, all relative names share one
	return filepath.Join(xdg.StateHome, "postlude", "hosts", lanes.Token(data))
}

func (g *globals) spool() spool.Spool { return spool.Spool(filepath.Join(g.hostDir(), "hooks")) }
