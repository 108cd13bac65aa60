package cli

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/postlude-dev/postlude/api"
)

func eachCommand(t *testing.T, visit func(*kong.Node)) {
	parser, err := kong.New(new(commands), kong.Vars{"data": "d", "listen": "l", "levels": "info,warn"})
	check(t, err)
	for _, leaf := range parser.Model.Leaves(false) {
		visit(leaf)
	}
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	u := newUser(t)
	eachCommand(t, func(command *kong.Node) {
		verb := verbOf(command)
		_, shown, _ := strings.Cut(u.ok(append(strings.Fields(verb), "--help")...).stdout.String(), "Examples:")
		if !strings.Contains(shown, "gateway "+verb) {
			t.Errorf("the help of %q has no example of it", verb)
		}
	})
}

func TestCommandsShareOnlyTheVariablesThatMeanTheSame(t *testing.T) {
	owners := map[string]string{"POSTLUDE_URL": "all", "POSTLUDE_TOKEN": "all", "POSTLUDE_DATA": "all", "POSTLUDE_JSON": "all"}
	shared := map[string]bool{"POSTLUDE_PLUGIN": true, "POSTLUDE_LOG_LEVEL": true, "POSTLUDE_LOG_JSON": true, "POSTLUDE_IDLE": true, "POSTLUDE_EXCLUDE": true}
	eachCommand(t, func(command *kong.Node) {
		for _, flag := range command.Flags {
			name := variableOf(command, flag)
			if other, taken := owners[name]; taken && !shared[name] {
				t.Errorf("%s belongs to both %q and %q", name, other, verbOf(command))
			}
			owners[name] = verbOf(command)
		}
	})
	equal(t, "the owner of POSTLUDE_LISTEN", owners["POSTLUDE_LISTEN"], "serve")
	equal(t, "the owner of POSTLUDE_FORCE", owners["POSTLUDE_FORCE"], "")
}

func TestVariablesFillInFlags(t *testing.T) {
	u, gateway := newOperator(t)
	end(t, gateway, chat("a", "hi"), chat("b", "hi"))
	u.env["POSTLUDE_JSON"] = ""
	u.env["POSTLUDE_SESSION_LIST_LIMIT"] = "1"
	u.ok("session", "list").prints("SESSION ENDED").remarks("There are more")
	equal(t, "stderr when the flag is typed", u.ok("session", "list", "--limit", "2").stderr.String(), "")

	u.env["POSTLUDE_SESSION_LIST_LIMIT"] = "many"
	u.start("session", "list").exits(exitUsage).remarks("POSTLUDE_SESSION_LIST_LIMIT")
	u.env["POSTLUDE_FORCE"], u.env["POSTLUDE_DLQ_DISCARD_FORCE"] = "true", "true"
	u.fails("session", "purge", "a").remarks("add --force")

	u.env["POSTLUDE_IMPORT_SCOPE"] = "x, y"
	u.ok("import", folderOf(t, chat("c", "hi")))
	equal(t, "scopes", strings.Join(ask[api.SessionInfo](u, "session", "show", "c").Scopes, "+"), "x+y")
}

func TestMisuseNamesTheCause(t *testing.T) {
	u := newUser(t)
	u.ok("--version").prints("gateway ")
	for line, want := range map[string]string{
		"":                                   "Usage: gateway <command>",
		"dlq":                                "dlq redrive",
		"stauts":                             `did you mean "status"`,
		"session|show":                       "See `gateway session show --help`",
		"run|--plugin|p|x|--url|u":           "run does not take --url",
		"dlq|discard|c|--session|":           "--session is empty",
		"import|f|--scope|a|--scope|":        "--scope is empty",
		"session|export|a|":                  "is empty",
		"dlq|show|":                          "is empty",
		"consumer|set|c":                     "give a limit",
		"consumer|set|c|--lease|30":          `"30" is not a duration`,
		"token|create":                       "--role host",
		"inspect|f|--view|short":             "conversation",
		"session|list|--since|1d|--until|2d": "nothing can match",
		"dlq|list|--since|1d|--until|2d":     "nothing can match",
		"consumer|replay|c|--since|1d|--until|2d": "nothing can match",
	} {
		args := strings.Split(line, "|")
		if line == "" {
			args = nil
		}
		u.start(args...).exits(exitUsage).remarks(want)
	}
}

func TestHalfADeploymentIsNotASingleNode(t *testing.T) {
	u := newUser(t)
	u.fails("serve", "--listen", freePort, "--nats-monitor", "http://127.0.0.1:1").remarks("needs --nats")
	u.fails("serve", "--listen", freePort, "--cluster-advertise", "127.0.0.1:1").remarks("needs all of")
}

func TestWithNoGateway(t *testing.T) {
	u := newUser(t)
	u.fails("status").remarks("no gateway is running on "+u.env["POSTLUDE_DATA"], "`gateway serve`")
	equal(t, "the data folder exists", exists(u.env["POSTLUDE_DATA"]), false)

	listener, err := net.Listen("tcp", freePort)
	check(t, err)
	check(t, listener.Close())
	u.fails("status", "--url", listener.Addr().String(), "--token", "t").remarks("no gateway answers", "POSTLUDE_URL")
}

func TestTheAdminTokenGoesOnlyToItsOwnGateway(t *testing.T) {
	u, gateway := newOperator(t)
	var calls atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer other.Close()

	u.env[adminTokenVariable] = gateway.AdminToken
	for _, url := range []string{other.URL, gateway.URL + "," + other.URL} {
		u.fails("status", "--url", url).remarks("needs a token")
	}
	u.ok("status", "--url", gateway.URL+"/")

	u.env["POSTLUDE_URL"] = other.URL
	u.ok("status", "--data", gateway.Dir).remarks("--data " + gateway.Dir)
	equal(t, "calls of the other server", calls.Load(), 0)
}

func TestCompletion(t *testing.T) {
	u := newUser(t)
	for typed, want := range map[string]string{
		"do":                       "doctor",
		"dlq re":                   "redrive",
		"--data dlq sessions pu":   "purge",
		"session purge ID --fo":    "--force",
		"inspect FILE --u":         "",
		"inspect ":                 "",
		"plugin new x --language ": "python typescript go",
		"completion z":             "zsh",
	} {
		got := u.ok(append([]string{"completion", "bash", "--"}, strings.Split(typed, " ")...)...).stdout.String()
		equal(t, typed, strings.Join(strings.Fields(got), " "), want)
	}
	u.ok("completion", "bash").prints("complete -o default -F _gateway gateway")
}
