package cli

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/postlude-dev/postlude/config"
)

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
