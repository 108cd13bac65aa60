package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/postlude-dev/postlude/internal/source"
	"github.com/postlude-dev/postlude/lanes"
)

// filterFlags say what must not reach the gateway.
type filterFlags struct {
	Exclude     []string `shared:"" sep:"none" placeholder:"PATTERN" help:"Leave out files under this path, and sessions that worked in it. Repeatable."`
	KeepSecrets bool     `help:"Do not mask credentials."`
}

func (f *filterFlags) options() (source.Options, error) {
	exclude, err := source.Exclude(f.Exclude)
	return source.Options{Exclude: exclude, KeepSecrets: f.KeepSecrets}, err
}

// transcriptArgs say which transcripts to import, and how to label them.
type transcriptArgs struct {
	Paths  []string `arg:"" name:"path" help:"Transcript files, or folders to search."`
	Lane   *string  `placeholder:"LANE" help:"Put every new session in this lane, whatever its host says."`
	Scopes []string `name:"scope" sep:"none" placeholder:"SCOPE" help:"Add this scope to every session. Repeatable."`
	filterFlags
	PluginSessions bool `help:"Also send the sessions that a plugin's own command started."`
}

func (a *transcriptArgs) check() error {
	_, err := a.options()
	return cmp.Or(err, checkPaths(a.Paths))
}

func checkPaths(paths []string) error {
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s does not exist: name a transcript file, or a folder of them", path)
		}
	}
	return nil
}

func (a *transcriptArgs) send(ctx context.Context, op *operator, storeOnly bool) (*source.Report, error) {
	opts, err := a.options()
	if err != nil {
		return &source.Report{}, err
	}
	show, finish := op.progress()
	defer finish()
	opts.Lane, opts.Scopes, opts.StoreOnly, opts.PluginSessions, opts.Progress = typedLane(a.Lane), a.Scopes, storeOnly, a.PluginSessions, show
	return source.Import(ctx, op.gateway, a.Paths, opts)
}

type importCmd struct {
	transcriptArgs
	StoreOnly bool `help:"Create no claims. A backfill can do that later."`
}

func (importCmd) Help() string {
	return "It reads Claude Code, Codex, OpenClaw and pi logs, OpenClaw's SQLite store, OpenAI and Anthropic messages, ShareGPT and " +
		"exported sessions, plain or zstd-compressed. Repeating it is safe. It exits 1 if a file was refused.\n\n" +
		examples("gateway import ~/.claude/projects ~/.codex/sessions", "gateway import chats.jsonl --scope support --store-only")
}

func (cmd *importCmd) Run(ctx context.Context, op *operator) error {
	if err := cmd.check(); err != nil {
		return err
	}
	report, stopped := cmd.send(ctx, op, cmd.StoreOnly)
	if stopped != nil && report.Files == 0 {
		return stopped
	}
	if err := op.answer(report, func() { op.showImport(report) }); err != nil {
		return err
	}
	if stopped != nil {
		return fmt.Errorf("the import stopped early, and is safe to repeat: %w", stopped)
	}
	if report.UnknownLane > 0 {
		op.remark(`No session key was found for %s. Only consumers of the lanes "*" get the lane %s.`,
			count(report.UnknownLane, "session"), lanes.Unknown)
	}
	if len(report.Refused) > 0 {
		return errReported
	}
	return nil
}

func (c *console) showImport(r *source.Report) {
	for _, file := range r.Skipped {
		c.say("Skipped %s: %s", file.Path, file.Reason)
	}
	for _, file := range r.Refused {
		c.say("Refused %s: %s", file.Path, file.Reason)
	}
	for _, file := range r.Warnings {
		c.say("Warning about %s: %s", file.Path, file.Reason)
	}
	c.say("Files: %d read, %d skipped, %d refused", r.Files, len(r.Skipped), len(r.Refused))
	c.say("Sessions: %d new, %d revised, %d already known", r.New, r.Revised, r.Duplicate)
	for _, kind := range slices.Sorted(maps.Keys(r.Masked)) {
		c.say("Masked: %d %s", r.Masked[kind], kind)
	}
	if r.DamagedLines+r.UnknownRecords > 0 {
		c.say("Left out: %s", unread(r.DamagedLines, r.UnknownRecords))
	}
}

func unread(damaged, unknown int) string {
	return count(damaged, "damaged line") + ", " + count(unknown, "unknown record")
}
