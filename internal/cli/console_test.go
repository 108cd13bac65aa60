package cli

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
)

func TestConsolePrintsALink(t *testing.T) {
	u, gateway := newOperator(t)
	link := u.ok("console").remarks("works once").stdout.String()
	equal(t, "the link "+link+" names the console", strings.HasPrefix(link, gateway.URL+"/console#code="), true)
	equal(t, "the link holds the token", strings.Contains(link, gateway.AdminToken), false)
}

func TestDoctor(t *testing.T) {
	u, gateway := newOperator(t)
	healthy := func() bool { // but for this machine's own disk
		findings, err := gateway.Admin.Findings(t.Context())
		check(t, err)
		return len(findings) == 0
	}
	if !healthy() {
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

	u.ok("consumer", "resume", "notes:work")
	gateway.Install(`{id: "typo", sessionConsumers: [{effectKind: "work", consumeLanes: ["telegarm:dm:*"]}]}`)
	u.fails("doctor").prints("Problem (lanes): typo:work", `"telegarm:dm:*"`)
	eventually(t, "the missing worker is noticed", func() bool {
		findings, err := gateway.Admin.Findings(t.Context())
		return err == nil && findings[0].Check == "worker"
	})
	_, err := plugin.Claim(t.Context(), api.ClaimRequest{WaitMs: 60_000})
	check(t, err)
	equal(t, "a worker is still missed", strings.Contains(u.fails("doctor").stdout.String(), "(worker)"), false)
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
