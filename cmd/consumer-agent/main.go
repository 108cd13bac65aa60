// Consumer-agent makes any executable a Postlude plugin.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/agent"
	"github.com/postlude-dev/postlude/internal/version"
	"github.com/postlude-dev/postlude/sdk"
)

// Exit codes.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitMissing = 3
)

type commands struct {
	URL     string           `default:"${url}" help:"The gateway's address, or several with commas."`
	Token   string           `placeholder:"TOKEN" help:"A plugin's token. Other users can see flags, so prefer the variable."`
	Version kong.VersionFlag `help:"Print the version."`

	Run   runCmd   `cmd:"" help:"Claim as the token's plugin, and run a command for each claim."`
	Try   tryCmd   `cmd:"" help:"Run a command on one transcript file, with no gateway."`
	State stateCmd `cmd:"" help:"Read the plugin's keyed state."`
}

// process is what a command may touch of the process that it runs in.
type process struct {
	stdout, stderr io.Writer
	getenv         func(string) string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	// A closed stdout is then an error, which gives the claims back.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(run(ctx, os.Args[1:], process{os.Stdout, os.Stderr, os.Getenv}))
}

// run runs one command line and returns the exit code.
func run(ctx context.Context, args []string, p process) int {
	var grammar commands
	answered := false // by --help or --version
	parsed, err := kong.Must(&grammar,
		kong.Name("consumer-agent"),
		kong.Description("Makes any executable a Postlude plugin."),
		kong.Vars{"url": "http://" + api.DefaultAddress, "timeout": agent.DefaultTimeout.String(), "version": version.Of("consumer-agent")},
		kong.Resolvers(fromVariables(p.getenv)),
		kong.ValueFormatter(helpWithVariable),
		kong.Writers(p.stdout, p.stderr),
		kong.Exit(func(int) { answered = true }),
		kong.BindFor(ctx),
		kong.Bind(p),
		kong.BindToProvider(grammar.connect),
	).Parse(args)
	if answered {
		return 0
	} else if err != nil {
		fmt.Fprintf(p.stderr, "consumer-agent: %v\nSee `consumer-agent --help`.\n", err)
		return exitUsage
	}
	if err = parsed.Run(); errors.Is(err, errMissing) {
		return exitMissing
	} else if err != nil {
		fmt.Fprintln(p.stderr, "consumer-agent:", err)
		return exitFailed
	}
	return 0
}

func (c *commands) connect() (*sdk.Client, error) {
	// A token read from a file may bring a byte order mark and a line end.
	if c.Token = strings.Trim(c.Token, "\uFEFF \t\r\n"); c.Token == "" {
		return nil, errors.New("no token is given: set POSTLUDE_TOKEN to one from `gateway token create --role plugin --plugin ID`")
	}
	return sdk.New(c.URL, c.Token)
}

// variableOf names a flag's environment variable, or "" if it has none.
func variableOf(flag *kong.Flag) string {
	if flag == nil || flag.Name == "help" || flag.Name == "version" {
		return ""
	}
	return "POSTLUDE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// fromVariables fills in the flags that were not typed. An empty variable counts as unset.
func fromVariables(getenv func(string) string) kong.ResolverFunc {
	return func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if text := getenv(variableOf(flag)); text != "" {
			return text, nil
		}
		return nil, nil
	}
}

func helpWithVariable(value *kong.Value) string {
	if name := variableOf(value.Flag); name != "" {
		return strings.TrimSuffix(value.Help, ".") + " ($" + name + ")."
	}
	return value.Help
}
