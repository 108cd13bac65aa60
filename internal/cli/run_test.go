package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
)

// worked lists the sessions that an echoSession plugin printed.
func (s *started) worked() string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(s.stdout.String())), " ")
}

// heldPlugin says when it has begun, and goes on once it is let go.
func heldPlugin(t *testing.T, id string) (dir string, awaitBegun, letGo func()) {
	dir = pluginWith(t, id, "touch begun; until [ -e go ]; do sleep 0.02; done; "+echoSession)
	return dir,
		func() { eventually(t, id+" has begun", func() bool { return exists(filepath.Join(dir, "begun")) }) },
		func() { write(t, filepath.Join(dir, "go"), "") }
}

func TestRunDoesWhatIsNewToEachPlugin(t *testing.T) {
	u := newUser(t)
	first, second := pluginWith(t, "first", echoSession), pluginWith(t, "second", echoSession)
	files := folderOf(t, chat("a", "hi"), chat("b", "hi"))
	run := func(plugin string, args ...string) *started {
		return u.ok(append([]string{"run", "--plugin", plugin}, args...)...)
	}

	equal(t, "the first run", run(first, files).remarks("2 new", "2 processed, 0 dead").worked(), "a b")
	equal(t, "the same again", run(first, files).remarks("2 already known", "Nothing was new").worked(), "")
	equal(t, "another plugin", run(second, files).remarks("2 processed").worked(), "a b")
	equal(t, "a longer session", run(first, files, folderOf(t, chat("b", "hi", "more"))).remarks("1 revised", "1 processed").worked(), "b")
	equal(t, "a replay", run(first, files, "--replay").worked(), "a b")
	equal(t, "a gateway is left running", isServed(u.env["POSTLUDE_DATA"]), false)
}

func TestRunFailsOnlyForItsOwnDeadClaims(t *testing.T) {
	u := newUser(t)
	plugin, files := pluginWith(t, "p", `printf 'no \033[1mkey\n' >&2; exit 65`), folderOf(t, chat("a", "hi"))
	failed := u.fails("run", "--plugin", plugin, files).remarks("0 processed, 1 dead", `p:work on a: no \u001b[1mkey`, "--redrive")
	equal(t, "an escape code reached stderr", strings.Contains(failed.stderr.String(), "\x1b"), false)
	u.ok("run", "--plugin", plugin, files).remarks("Still dead from earlier runs: 1 claim")

	write(t, filepath.Join(plugin, "work.sh"), echoSession)
	equal(t, "after the fix", u.ok("run", "--plugin", plugin, files, "--redrive").worked(), "a")
}

func TestRunExplainsWhatThePluginDidNotGet(t *testing.T) {
	u := newUser(t)
	private := chat("private", "hi")
	private.LaneID = new("telegram:direct:42")
	notes := write(t, filepath.Join(t.TempDir(), "notes.txt"), "shopping list")
	args := []string{"run", "--plugin", pluginWith(t, "p", echoSession), folderOf(t, chat("a", "hi"), private), notes}
	run := u.fails(args...).remarks("Refused "+notes, "Filtered out by the manifest: 1 session", `"telegram:direct:42", which consumeLanes`)
	equal(t, "worked", run.worked(), "a")

	var got summary
	check(t, json.Unmarshal([]byte(u.fails(append(args, "--json")...).stderr.String()), &got))
	equal(t, "known sessions", got.Import.Duplicate, 2)
	equal(t, "filtered sessions", got.filteredOut(), 1)
}

func TestRunChecksBeforeItCreatesAnything(t *testing.T) {
	u, files := newUser(t), folderOf(t, chat("a", "hi"))
	for manifest, want := range map[string]string{
		`{id: "p", worker: {command: ["sh"]}}`:             "would get no sessions",
		notesManifest:                                      "has nothing to run",
		`{id: "p", sessionConsumers: [{effectKind: "A"}]}`: "effectKind",
		`{id: "p", sessionConsumers: [{effectKind: "a"}], worker: {command: ["./lost"]}}`: `cannot start "./lost"`,
	} {
		u.fails("run", "--plugin", write(t, filepath.Join(t.TempDir(), "m.json"), manifest), files).remarks(want)
	}
	u.fails("run", "--plugin", pluginWith(t, "p", ""), filepath.Join(files, "lost")).remarks("lost does not exist")
	equal(t, "the data folder exists", exists(u.env["POSTLUDE_DATA"]), false)
}

func TestRunFlagsOverrideTheManifest(t *testing.T) {
	u, gateway := newOperator(t)
	gateway.Configure(`{"claims": {"maxAttempts": 1}}`)
	session := chat("a", "hi")
	session.Entries = append(session.Entries, api.Entry{Role: api.RoleTool, Text: "tool output"})
	reader := pluginWith(t, "reader", `cat "$(sed 's/.*"transcriptPath":"\([^"]*\)".*/\1/')"`)
	u.ok("run", "--plugin", reader, "--view", "full", folderOf(t, session)).prints("tool output")

	stuck, _, _ := heldPlugin(t, "stuck")
	u.fails("run", "--plugin", stuck, "--timeout", "50ms", folderOf(t, session)).remarks("run limit")

	pair := pluginWith(t, "pair", `touch here.$$; until [ "$(ls here.* | wc -l)" -ge 2 ]; do sleep 0.02; done`)
	u.ok("run", "--plugin", pair, "--concurrency", "2", folderOf(t, session, chat("b", "hi"))).remarks("2 processed")
}

func TestRunUsesTheRunningGateway(t *testing.T) {
	u, gateway := newOperator(t)
	plugin := pluginWith(t, "p", `echo "$POSTLUDE_STATE_DIR"`)
	stateDir := u.ok("run", "--plugin", plugin, folderOf(t, chat("a", "hi"))).worked()
	equal(t, "tokens", len(ask[api.TokenList](u, "token", "list").Tokens), 1)
	u.ok("consumer", "pause", "p:work")
	u.ok("run", "--plugin", plugin, folderOf(t, chat("b", "hi"))).remarks("Left pending: 1 claim of p:work (paused)")

	held, awaitBegun, _ := heldPlugin(t, "held")
	run := u.start("run", "--plugin", held, folderOf(t, chat("a", "hi")))
	awaitBegun()
	gateway.Stop()
	run.exits(exitFailed).remarks("the gateway has stopped")

	equal(t, "the state directory", stateDir, config.PluginStatePath(gateway.Dir, "p"))
}

func TestRunOutlastsAnotherThatJoinedIt(t *testing.T) {
	u, files := newUser(t), folderOf(t, chat("a", "hi"))
	hostPlugin, awaitHost, letHostGo := heldPlugin(t, "host")
	guestPlugin, awaitGuest, letGuestGo := heldPlugin(t, "guest")
	host := u.start("run", "--plugin", hostPlugin, files)
	awaitHost()
	guest := u.start("run", "--plugin", guestPlugin, files)
	awaitGuest()
	letHostGo()
	eventually(t, "the host waits", func() bool { return strings.Contains(host.stderr.String(), "Waiting for another run") })
	letGuestGo()
	equal(t, "the guest's work", guest.exits(0).worked(), "a")
	equal(t, "the host's work", host.exits(0).worked(), "a")
}

func TestAnInterruptedRunCostsNoAttempt(t *testing.T) {
	u, files := newUser(t), folderOf(t, chat("a", "hi"))
	plugin, awaitBegun, _ := heldPlugin(t, "p")
	run := u.start("run", "--plugin", plugin, files)
	awaitBegun()
	run.interrupt()
	run.exits(exitInterrupted).remarks("Run the same command again")

	write(t, filepath.Join(plugin, "work.sh"), "cat")
	u.ok("run", "--plugin", plugin, files).prints(`"attemptCount":1,`)
}

func (u *user) serve(args ...string) *started {
	serving := u.start(append([]string{"serve", "--listen", freePort}, args...)...)
	eventually(u.t, "it serves", func() bool { return strings.Contains(serving.stderr.String(), "serving") })
	return serving
}

func TestServeKeepsWorkersRunning(t *testing.T) {
	u := newUser(t)
	u.env[adminTokenVariable] = "a-token-that-the-operator-chose"
	plugin, passive := pluginWith(t, "p", echoSession), write(t, filepath.Join(t.TempDir(), "m.json"), notesManifest)
	u.fails("serve", "--listen", freePort, "--plugin", plugin, "--plugin", plugin).remarks(`both the plugin "p"`)
	serving := u.serve("--plugin", plugin, "--plugin", passive, "--log-json")
	u.fails("serve", "--listen", freePort).remarks("in use by another gateway")

	u.ok("import", folderOf(t, chat("a", "hi")))
	eventually(t, "the claim is worked", func() bool { return serving.worked() == "a" })
	equal(t, "claims that wait for an outside worker", ask[api.ConsumerStatus](u, "consumer", "show", "notes:work").Pending, 1)

	u.ok("plugin", "remove", "p", "--force")
	eventually(t, "its workers stop", func() bool { return strings.Contains(serving.stderr.String(), "the workers have stopped") })
	u.ok("status")
	serving.interrupt()
	for line := range strings.Lines(serving.exits(0).stderr.String()) {
		check(t, json.Unmarshal([]byte(line), new(any)))
	}
	equal(t, "admin.token exists", exists(filepath.Join(u.env["POSTLUDE_DATA"], "admin.token")), false)
}
