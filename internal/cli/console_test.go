package cli

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/sdk"
)

func TestConsolePrintsALink(t *testing.T) {
	u, gateway := newOperator(t)
	link := u.ok("console").remarks("works once").stdout.String()
	equal(t, "the link "+link+" names the console", strings.HasPrefix(link, gateway.URL+"/console#code="), true)
	equal(t, "the link holds the token", strings.Contains(link, gateway.AdminToken), false)
}

func TestDoctor(t *testing.T) {
	u, gateway := newOperator(t)
	if ask[api.Status](u, "status").Nodes[0].DiskFree < 3<<30 {
		t.Skip("this machine is low on disk")
	}
	plugin := gateway.Install(notesManifest)
	u.ok("doctor").prints("Found no problems")

	kill(t, gateway, plugin, chat("a", "hi"), "broken")
	u.fails("doctor").prints("Problem (dead): notes:work", "Next: `gateway dlq groups notes:work`", "Found 1 problem.")
	u.fails("doctor", "--json").prints(`"check": "dead"`)

	u.ok("consumer", "pause", "notes:work")
	u.ok("dlq", "redrive", "notes:work")
	u.ok("doctor").prints("Note (held): notes:work", "`gateway consumer resume notes:work`")

	gateway.Install(`{id: "typo", sessionConsumers: [{effectKind: "work", consumeLanes: ["telegarm:dm:*"]}]}`)
	u.fails("doctor").prints("Problem (lanes): typo:work", `"telegarm:dm:*"`)
}

func TestDoctorMissesOnlyAWorkerThatCouldWork(t *testing.T) {
	u, gateway := newOperator(t)
	plugins := map[string]*sdk.Client{}
	for _, id := range []string{"absent", "busy", "cooling", "deferring", "limited", "paused"} {
		plugins[id] = gateway.Install(`{id: "` + id + `", sessionConsumers: [{effectKind: "work", limits: {leaseMs: 600000}}]}`)
	}
	u.ok("consumer", "set", "limited:work", "--max-per-period", "1", "--period", "1d")
	u.ok("consumer", "pause", "paused:work")
	work := func(id string, acks ...api.Ack) {
		claims, err := plugins[id].Claim(t.Context(), api.ClaimRequest{WaitMs: 60_000})
		check(t, err)
		for _, ack := range acks {
			_, err = plugins[id].Ack(t.Context(), claims[0].ClaimID, ack)
			check(t, err)
		}
	}
	end(t, gateway, chat("a", "hi"), chat("b", "hi"))
	work("busy")
	work("cooling", api.Ack{Kind: api.AckDeferred, RetryAfterMs: 600_000, Cooldown: true})
	work("deferring", api.Ack{Kind: api.AckDeferred, RetryAfterMs: 600_000})
	work("deferring", api.Ack{Kind: api.AckProcessed})
	work("limited", api.Ack{Kind: api.AckProcessed})
	work("absent", api.Ack{Kind: api.AckProcessed}) // last, so that any false alarm would come first

	var missed []string
	eventually(t, "a worker is missed", func() bool {
		findings, err := gateway.Admin.Findings(t.Context())
		check(t, err)
		for _, f := range findings {
			if f.Check == "worker" {
				missed = append(missed, f.Subject)
			}
		}
		return missed != nil
	})
	equal(t, "consumers with no worker", strings.Join(missed, " "), "absent:work")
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

func TestScaffoldsWork(t *testing.T) {
	for language, command := range scaffoldCommands {
		t.Run(language, func(t *testing.T) {
			if _, err := exec.LookPath(command[0]); err != nil {
				t.Skip(err)
			}
			u, gateway := newOperator(t)
			dir := filepath.Join(t.TempDir(), `my "notes"`)
			u.ok("plugin", "new", dir, "--language", language).prints("gateway run --plugin '" + dir)
			u.ok("run", "--plugin", dir, folderOf(t, chat("a", "one two", "three"))).prints(`"a"`, "3")
			plugin, err := gateway.Admin.Plugin(t.Context(), `my "notes"`)
			check(t, err)
			equal(t, "rows of state", plugin.Storage.KeyedRows, 1)
			u.fails("plugin", "new", dir).remarks("is not empty")
		})
	}
}

func TestTheTypeScriptScaffoldFindsItsSDK(t *testing.T) {
	u, dir := newUser(t), filepath.Join(t.TempDir(), "notes")
	u.fails("plugin", "new", dir, "--language", "typescript", "--sdk", ".").remarks("--sdk")
	u.fails("plugin", "new", dir, "--id", "..").remarks("--id")
	equal(t, "a refusal leaves a folder", exists(dir), false)
	made := ask[scaffold](u, "plugin", "new", dir, "--language", "typescript")
	equal(t, "the SDK is found", exists(filepath.Join(made.SDK, "src", "index.ts")), true)
	_, err := config.LoadManifest(dir)
	check(t, err)
}
