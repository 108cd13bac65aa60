package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/api"
)

const learner = `/** A learner: see docs/learner.md, it's short. */
{
  id: 'my-learner', // the folder's name
  name: "Léa's /* learner */",
  version: "1.2.0",
  homepage: "https://example.org/a",
  sessionConsumers: [
    {
      effectKind: "lesson-capture",
      subCursors: ["nightly", "realtime"],
      consumeScopes: ["session:read"],
      consumeLanes: ["telegram:dm:*"],
      consumeKinds: ["cron"],
      ordered: true,
      limits: {maxConcurrent: 0x10, leaseMs: 6e4},
    },
    {effectKind: "session.end", enabled: false},
    {effectKind: "idle", consumeLanes: [], subCursors: []},
  ],
  worker: {command: ["./run", ""], concurrency: 2, timeoutMs: 5000, view: "full"},
}
// the end`

func parse(text string) (*Manifest, error) { return ParseManifest([]byte(text)) }

func TestManifestFields(t *testing.T) {
	manifest := must(parse(learner))
	if manifest.ID != "my-learner" || manifest.Name != "Léa's /* learner */" || manifest.Version != "1.2.0" {
		t.Errorf("got %q, %q, %q", manifest.ID, manifest.Name, manifest.Version)
	}
	if diff := cmp.Diff(Worker{[]string{"./run", ""}, 2, 5000, api.ViewFull}, manifest.Worker); diff != "" {
		t.Error(diff)
	}
	if !strings.HasPrefix(string(manifest.JSON), `{"homepage":"https://example.org/a","id":"my-learner",`) {
		t.Errorf("JSON is %s", manifest.JSON)
	}
}

func TestManifestAsPeopleSaveIt(t *testing.T) {
	want := must(parse(learner))
	for name, text := range map[string]string{
		"plain JSON":  string(want.JSON),
		"BOM":         "\ufeff" + learner,
		"CRLF":        strings.ReplaceAll(learner, "\n", "\r\n"),
		"CR":          strings.ReplaceAll(learner, "\n", "\r"),
		"blank lines": "\n\n" + strings.ReplaceAll(learner, "\n", " \t\n\n"),
		"UTF-16":      must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(learner)),
	} {
		if diff := cmp.Diff(want, must(parse(text))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if got := must(parse(`{id: " a ", SessionConsumers: [{effectKind: "x"}]}`)).Consumers(); len(got) != 1 || got[0].ID != "a:x" {
		t.Errorf("consumers are %v", got)
	}
}

func TestBadManifests(t *testing.T) {
	consumer := func(fields string) string { return `{id: "a", sessionConsumers: [{effectKind: "x", ` + fields + `}]}` }
	for text, words := range map[string][]string{
		``:                      {"line 1", "unexpected end"},
		"/* a\nb */{\n id 'a'}": {"line 3, column 5"},
		`{id: "a"} /* open`:     {"line 1"},
		`{id: "a"} {}`:          {"column 11"},
		"{id: 'caf\xe9'}":       {"UTF-8"},
		`[]`:                    {"not an object"},
		`{id: "a", x: [NaN]}`:   {"x[0]", "finite"},
		`{id: "a", x: 1e999}`:   {"1e999"},
		`{id: " "}`:             {"id is missing"},
		`{id: 7}`:               {"id is a number", "string"},
		`{id: ".."}`:            {"URL"},
		`{id: "a\u001bb"}`:      {`"a\x1bb"`, "control"},

		`{id: "a", sessionConsumers: {}}`:                                     {"sessionConsumers is an object", "list"},
		`{id: "a", sessionConsumers: [{}]}`:                                   {"sessionConsumers[0]", "effectKind is missing"},
		`{id: "a", sessionConsumers: [{effectKind: "Big"}]}`:                  {"effectKind", `"Big"`, "a-z"},
		`{id: "a", sessionConsumers: [{effectKind: "x:y"}]}`:                  {`"x:y"`},
		`{id: "a", sessionConsumers: [{effectKind: "x\n"}]}`:                  {`"x\n"`},
		`{id: "a", sessionConsumers: [{effectKind: "x"}, {effectKind: "x"}]}`: {"sessionConsumers[1]", "duplicate"},

		consumer(`consumeLane: ["*"]`):                                {"sessionConsumers[0].consumeLane ", "consumeLanes"},
		consumer(`consumeLanes: "*"`):                                 {"consumeLanes is a string", "list"},
		consumer(`consumeLanes: [null]`):                              {"consumeLanes[0] is null", "a string"},
		consumer(`consumeLanes: ["", "tele*:dm:1"]`):                  {"consumeLanes[1]", "tele*"},
		consumer(`consumeScopes: [""]`):                               {"consumeScopes[0]", "empty"},
		consumer(`consumeKinds: ["robot"]`):                           {"robot", "heartbeat"},
		consumer(`subCursors: ["a.b"]`):                               {"subCursors[0]", `"a.b"`},
		consumer(`subCursors: ["a", "b", "a"]`):                       {"subCursors", "duplicate"},
		consumer(`subCursors: ["a","b","c","d","e","f","g","h","i"]`): {"subCursors has 9", "at most 8"},
		consumer(`enabled: "yes"`):                                    {"enabled", "true or false"},
		consumer(`limits: {maxPerPeriod: 3}`):                         {"limits", "periodMs"},
		consumer(`limits: {leaseMs: 1.5}`):                            {"limits.leaseMs is 1.5", "whole number"},
		consumer(`limits: {lease: 1}`):                                {"limits.lease ", "leaseMs"},

		`{id: "a", worker: {command: "python main.py"}}`: {"worker.command", "list"},
		`{id: "a", worker: {command: []}}`:               {"worker", "no program"},
		`{id: "a", worker: {command: ["a\u0000"]}}`:      {"NUL"},
		`{id: "a", worker: {concurrency: -1}}`:           {"concurrency is -1"},
		`{id: "a", worker: {timeoutMs: -1}}`:             {"timeoutMs is -1"},
		`{id: "a", worker: {view: "short"}}`:             {"short", "conversation"},
		`{id: "a", worker: {cmd: []}}`:                   {"worker.cmd", "command"},
	} {
		_, err := parse(text)
		wantProblem(t, err, api.CodeInvalidInput, words...)
	}
	if got := must(parse(consumer(`subCursors: ["a","b","c","d","e","f","g","h"]`))).Consumers(); len(got) != 8 {
		t.Errorf("%d consumers, want 8", len(got))
	}
}

func TestManifestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{id: "a", x: ` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	must(parse(nested(maxDepth)))
	must(parse(`{id: "a", x: "` + strings.Repeat("[", 100) + `"}`))
	for text, word := range map[string]string{
		`{id: "a", configSchema: {allOf: [` + strings.Repeat("{},true,", maxSubschemas/2) + `]}}`: "over 5000",

		nested(maxDepth + 1): "64 levels",
		`{id: "a"}` + strings.Repeat(" ", maxManifestBytes):       "256 KiB",
		`{id: "a", x: [` + strings.Repeat("1e20,", 20_000) + `]}`: "as plain JSON",
		`{id: "` + strings.Repeat("a", 1025) + `"}`:               "1024",
	} {
		_, err := parse(text)
		wantProblem(t, err, api.CodeTooLarge, word)
	}
}

func TestAnyPrintableIDLoads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`[\pL*>@/:][\pL\pN .*>/:'"\\\[{]{0,20}[\pL*>/:]`).Draw(t, "id")
		if got := must(ParseManifest(must(json.Marshal(map[string]string{"id": id})))).ID; got != id {
			t.Fatalf("id is %q", got)
		}
	})
}

func TestADamagedManifestIsRefusedOrStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(learner)).Draw(t, "from")
		to := min(from+rapid.IntRange(0, 12).Draw(t, "cut"), len(learner))
		manifest, err := parse(learner[:from] + rapid.StringMatching(`[/*'"\\{}\[\],:.+\-0xeI\n]{0,4}`).Draw(t, "put") + learner[to:])
		if err != nil {
			if api.CodeOf(err) != api.CodeInvalidInput {
				t.Fatalf("not a problem of input: %v", err)
			}
		} else if diff := cmp.Diff(manifest, must(ParseManifest(manifest.JSON))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestLoadManifest(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	_, err := LoadManifest(dir)
	wantProblem(t, err, api.CodeInvalidInput, filepath.Join(dir, manifestFile), "does not exist")

	check(os.WriteFile(manifestFile, []byte(learner), 0o600))
	for _, path := range []string{".", manifestFile, dir} {
		if got := must(LoadManifest(path)).Dir; got != dir {
			t.Errorf("%s: Dir is %s", path, got)
		}
	}

	check(os.Truncate(manifestFile, 1<<30))
	_, err = LoadManifest(dir)
	wantProblem(t, err, api.CodeTooLarge, filepath.Join(dir, manifestFile))
}

func TestSampleManifestsLoad(t *testing.T) {
	dirs := must(filepath.Glob("../../shared/samples/manifests/*"))
	if len(dirs) == 0 {
		t.Skip("no samples beside the repository")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			manifest := must(LoadManifest(dir))
			again := must(ParseManifest(manifest.JSON))
			again.Dir = manifest.Dir
			if diff := cmp.Diff(manifest, again); diff != "" {
				t.Error(diff)
			}
			wantProblem(t, manifest.CheckConfig([]byte(`7`)), api.CodeInvalidInput, "want object")
		})
	}
}
