package cli

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/config"
)

//go:embed scaffold
var scaffolds embed.FS

// scaffoldCommands are the manifests' worker.command. A TypeScript plugin has none, since it claims for itself.
var scaffoldCommands = map[string][]string{"python": {"python3", "plugin.py"}, "go": {"go", "run", "."}}

type pluginNew struct {
	Dir      string `arg:"" help:"A new or empty folder."`
	Language string `default:"python" enum:"python,typescript,go" help:"python, typescript or go."`
	ID       string `placeholder:"ID" help:"The plugin's id. Default: the folder's name."`
	SDK      string `placeholder:"DIR" help:"For typescript: sdk/typescript in a clone of Postlude. Default: that of the clone you are in, or that holds this program."`
}

func (pluginNew) Help() string {
	return "The plugin counts each session's words, and keeps a total in its state.\n\n" +
		examples("gateway plugin new notes", "gateway plugin new notes --language typescript")
}

// scaffold is what the templates are filled from, and the answer in JSON.
type scaffold struct {
	ID      string   `json:"id"`
	Dir     string   `json:"dir"`
	Command []string `json:"command,omitzero"`
	SDK     string   `json:"sdk,omitzero"`
	Files   []string `json:"files"`
}

func (cmd *pluginNew) Run(c *console) error {
	dir, err := filepath.Abs(cmd.Dir)
	if err != nil {
		return err
	}
	s := scaffold{ID: cmp.Or(cmd.ID, filepath.Base(dir)), Dir: dir, Command: scaffoldCommands[cmd.Language]}
	if s.Command == nil {
		if s.SDK, err = findSDK(cmd.SDK); err != nil {
			return err
		}
	}
	files, err := s.render(cmd.Language)
	if err != nil {
		return err
	} else if _, err := config.ParseManifest(files["openclaw.plugin.json"]); err != nil {
		return advised{err, "Name it with --id."}
	}
	if present, _ := os.ReadDir(dir); len(present) > 0 { // any other trouble shows in what follows
		return fmt.Errorf("%s is not empty: give a new folder", cmd.Dir)
	} else if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	s.Files = slices.Sorted(maps.Keys(files))
	for _, name := range s.Files {
		if err := os.WriteFile(filepath.Join(dir, name), files[name], 0o644); err != nil {
			return err
		}
	}
	return c.answer(s, func() { s.explain(c, shellWord(cmd.Dir)) })
}

func (s *scaffold) render(language string) (map[string][]byte, error) {
	asJSON := func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}
	templates, err := template.New("").Funcs(template.FuncMap{"json": asJSON}).ParseFS(scaffolds, "scaffold/*.tmpl", "scaffold/"+language+"/*")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, t := range templates.Templates() {
		var text bytes.Buffer
		if err := t.Execute(&text, s); err != nil {
			return nil, err
		}
		files[strings.TrimSuffix(t.Name(), ".tmpl")] = text.Bytes()
	}
	return files, nil
}

func (s *scaffold) explain(c *console, dir string) {
	c.say("Made %s in %s.", strings.Join(s.Files, ", "), dir)
	if s.Command != nil {
		c.say("Try it on one transcript, and then run it on many:")
		c.say("  consumer-agent try FILE --dir %s -- %s", dir, strings.Join(s.Command, " "))
		c.say("  gateway run --plugin %s PATH%s", dir, c.where)
		return
	}
	c.say("With `gateway serve` running, build the SDK and start the plugin:")
	c.say("  (cd %s && npm ci && npx tsc)", shellWord(s.SDK))
	c.say("  (cd %s && npm install)", dir)
	c.say("  gateway plugin install %s%s", dir, c.where)
	c.say("  POSTLUDE_TOKEN=$(gateway token create --plugin=%s%s) npm start --prefix %s", shellWord(s.ID), c.where, dir)
}

// findSDK finds the TypeScript SDK, which is in no registry: where it is said to be, or else above here or this program.
func findSDK(given string) (string, error) {
	places := []string{given}
	if given == "" {
		here, _ := os.Getwd() // either will do
		program, _ := os.Executable()
		places = nil
		for _, dir := range []string{here, program} {
			for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
				places = append(places, filepath.Join(dir, "sdk", "typescript"))
			}
		}
	}
	for _, place := range places {
		if manifest, _ := os.ReadFile(filepath.Join(place, "package.json")); bytes.Contains(manifest, []byte(`"@postlude/sdk"`)) {
			return filepath.Abs(place)
		}
	}
	return "", advised{errors.New("cannot find the TypeScript SDK"), "Set --sdk to the folder sdk/typescript of a clone of Postlude."}
}
