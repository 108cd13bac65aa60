// Package cli is the gateway program's commands, one file a noun.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/alecthomas/kong"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/version"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// Process is what a command may touch of the process that it runs in.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

type globals struct {
	Data    string           `group:"global" placeholder:"DIR" default:"${data}" help:"The gateway's data folder. Default: ${data}."`
	URL     string           `group:"global" placeholder:"URL" help:"The gateway's address, or several with commas. Default: the gateway running on --data."`
	Token   string           `group:"global" placeholder:"TOKEN" help:"Default: the admin token of the gateway running on --data."`
	JSON    bool             `group:"global" help:"Print JSON, for programs."`
	Version kong.VersionFlag `group:"global" help:"Print the version."`
}

// commands is the grammar. The tag "without" lists global flags that mean nothing to a command.
type commands struct {
	Globals globals `embed:""`

	Run     runCmd     `cmd:"" group:"work" without:"url,token" help:"Do the whole job once: import transcripts and run a plugin on them."`
	Serve   serveCmd   `cmd:"" group:"work" without:"url,token,json" help:"Run the gateway until it is stopped."`
	Import  importCmd  `cmd:"" group:"work" help:"Send files or folders of transcripts to a running gateway."`
	Watch   watchCmd   `cmd:"" group:"work" without:"json" help:"Send the sessions of running hosts to a gateway, as they end."`
	Hook    hookCmd    `cmd:"" group:"work" without:"url,token,json" help:"Note that a session has ended. For a host's SessionEnd hook."`
	Inspect inspectCmd `cmd:"" group:"work" without:"url,token,data" help:"Print a transcript file's entries as JSON lines. Needs no gateway."`

	Status      statusCmd      `cmd:"" group:"operate" help:"Show each consumer's claims, and what they pin."`
	Console     consoleCmd     `cmd:"" group:"operate" help:"Print a one-time link to the web console."`
	Doctor      doctorCmd      `cmd:"" group:"operate" help:"Look for what commonly goes wrong, and say what to do."`
	Plugin      pluginCmd      `cmd:"" group:"operate" aliases:"plugins" help:"Install, disable and remove plugins."`
	Token       tokenCmd       `cmd:"" group:"operate" aliases:"tokens" help:"Create and revoke tokens."`
	Session     sessionCmd     `cmd:"" group:"operate" aliases:"sessions" help:"Find, read, export and purge sessions."`
	Consumer    consumerCmd    `cmd:"" group:"operate" aliases:"consumers" help:"Pause, limit and backfill consumers."`
	Dlq         dlqCmd         `cmd:"" group:"operate" help:"Examine, redrive and discard dead claims."`
	Diagnostics diagnosticsCmd `cmd:"" group:"operate" help:"List or follow the claims that ended unprocessed."`
	Config      configCmd      `cmd:"" group:"operate" help:"Read and change the runtime configuration."`
	Backup      backupCmd      `cmd:"" group:"operate" help:"Write all the data to one verified file."`
	Restore     restoreCmd     `cmd:"" group:"operate" help:"Load a backup into an empty gateway or cluster."`

	Completion completionCmd `cmd:"" without:"url,token,data,json" help:"Print a script that completes commands in bash, zsh or fish."`
}

func (commands) Help() string {
	return examples(
		"gateway run --plugin ./notes ~/.claude/projects",
		"gateway serve --plugin ./notes",
		"gateway status")
}

// Run runs one command line and returns the exit code. Cancelling ctx asks the command to stop.
func Run(ctx context.Context, args []string, process Process) int {
	console := newConsole(process)
	var grammar commands
	answered := false // by --help or --version
	parser := kong.Must(grammar.neededFor(args),
		kong.Name("gateway"),
		kong.Description("Postlude turns ended AI-agent sessions into durable work for plugins."),
		kong.Vars{"data": config.DefaultDataDir(), "listen": api.DefaultAddress, "version": version.Of("gateway"),
			"levels": "trace, debug, info, warn, error, off"},
		kong.Groups{"work": "Work:", "operate": "Operate a running gateway:", "global": "Global flags:",
			"tls": "TLS:", "cluster": "Embedded cluster:", "nats": "Existing NATS:"},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true, WrapUpperBound: 100}),
		kong.Help(printHelp),
		kong.Resolvers(fromVariables(process.Getenv)),
		kong.Writers(process.Stdout, process.Stderr),
		kong.Exit(func(int) { answered = true }),
		kong.BindFor(ctx),
		kong.Bind(console, &grammar.Globals),
		kong.BindToProvider(connect),
	)
	parsed, err := parser.Parse(args)
	if answered {
		return 0
	}
	if mistake, ok := errors.AsType[*kong.ParseError](err); ok {
		return console.misused(mistake.Context, err)
	}
	if err := cmp.Or(err, refuseMeaningless(parsed), refuseEmpty(parsed)); err != nil {
		return console.misused(parsed, err)
	}
	console.asJSON, console.where = grammar.Globals.JSON, grammar.Globals.asTyped(parsed)
	err = parsed.Run()
	if flushed := console.flush(); err == nil {
		err = flushed
	}
	return console.conclude(ctx, err)
}
