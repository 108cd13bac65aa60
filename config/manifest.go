package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

const (
	manifestFile = "openclaw.plugin.json"

	maxManifestBytes = 256 << 10
	maxDeclarations  = 64
	maxConcurrency   = 10_000
)

// Manifest is a plugin's openclaw.plugin.json, checked.
type Manifest struct {
	ID           string         `json:"id"`
	Name         string         `json:"name,omitzero"`
	Version      string         `json:"version,omitzero"`
	ConfigSchema jsontext.Value `json:"configSchema,omitzero"`
	// Another spelling would be ignored as unknown, and the plugin would silently get no work.
	Declarations []Declaration `json:"sessionConsumers,omitzero,case:ignore"`
	Worker       Worker        `json:"worker,omitzero"`

	// Dir is the plugin's folder as an absolute path. Only LoadManifest sets it.
	Dir string `json:"-"`
	// JSON is the whole manifest, unknown fields too, as plain JSON with sorted
	// members. ParseManifest accepts it again.
	JSON jsontext.Value `json:"-"`
}

// Worker says how a gateway runs the plugin. Zero means not set.
type Worker struct {
	Command     []string `json:"command,omitzero"`
	Concurrency int      `json:"concurrency,omitzero"`
	TimeoutMs   int64    `json:"timeoutMs,omitzero"`
	View        api.View `json:"view,omitzero"`
}

// LoadManifest reads a manifest file, or the one in a plugin's folder.
func LoadManifest(dirOrFile string) (*Manifest, error) {
	path := dirOrFile
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, manifestFile)
	}
	data, err := readManifest(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, api.Invalidf("%s does not exist: name a plugin's folder, which holds %s", path, manifestFile)
	} else if err != nil {
		return nil, api.Invalidf("cannot read the manifest: %v", err)
	}
	manifest, err := ParseManifest(data)
	if err != nil {
		return nil, within(path, err)
	}
	if manifest.Dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, within(path, err)
	}
	return manifest, nil
}

func readManifest(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxManifestBytes+1))
}

// ParseManifest reads a manifest in JSON5 and checks all of it.
func ParseManifest(data []byte) (*Manifest, error) {
	plain, err := plainManifest(data)
	if err != nil {
		return nil, err
	}
	var document struct {
		Manifest
		Others jsontext.Value `json:",embed"` // the host's own fields
	}
	if err := decode(plain, &document); err != nil {
		return nil, err
	}
	manifest := document.Manifest
	manifest.ID, manifest.JSON = strings.TrimSpace(manifest.ID), plain
	if err := manifest.validate(); err != nil {
		return nil, err
	}
	return &manifest, nil
}

func (m *Manifest) validate() error {
	if err := checkPluginID(m.ID); err != nil {
		return err
	}
	if err := checkCount("sessionConsumers", len(m.Declarations), maxDeclarations); err != nil {
		return err
	}
	for i, declaration := range m.Declarations {
		place := fmt.Sprintf("sessionConsumers[%d]", i)
		if err := declaration.validate(); err != nil {
			return within(place, err)
		}
		sameKind := func(other Declaration) bool { return other.EffectKind == declaration.EffectKind }
		if first := slices.IndexFunc(m.Declarations[:i], sameKind); first >= 0 {
			return api.Invalidf("%s: effectKind %q is a duplicate of sessionConsumers[%d]: rename one, or use subCursors",
				place, declaration.EffectKind, first)
		}
	}
	if err := m.Worker.validate(); err != nil {
		return within("worker", err)
	}
	_, err := compileSchema(m.ConfigSchema)
	return err
}

func checkPluginID(id string) error {
	switch {
	case id == "":
		return api.Invalidf(`id is missing: name the plugin, as in "id": "my-plugin"`)
	case id == "." || id == "..":
		return api.Invalidf("id %q cannot stand in a URL: choose another", id)
	case strings.ContainsFunc(id, unicode.IsControl):
		return api.Invalidf("id %s holds a control character: remove it", quote(id))
	}
	return checkLength("id", id, api.MaxIDBytes)
}

func (w Worker) validate() error {
	switch {
	case w.Command != nil && (len(w.Command) == 0 || strings.TrimSpace(w.Command[0]) == ""):
		return api.Invalidf(`command names no program: list it and its arguments, as in ["python3", "main.py"]`)
	case slices.ContainsFunc(w.Command, func(word string) bool { return strings.ContainsRune(word, 0) }):
		return api.Invalidf("command holds a NUL character, which no program can be given: remove it")
	case w.Concurrency < 0 || w.Concurrency > maxConcurrency:
		return api.Invalidf("concurrency is %d: use a whole number from 1 to %d", w.Concurrency, maxConcurrency)
	}
	if err := api.CheckAmount("timeoutMs", w.TimeoutMs); err != nil {
		return err
	}
	return w.View.Validate()
}

func checkCount(field string, count, limit int) error {
	if count > limit {
		return api.Invalidf("%s has %d items: use at most %d", field, count, limit)
	}
	return nil
}

func checkLength(field, value string, limit int) error {
	if len(value) > limit {
		return api.Errorf(api.CodeTooLarge, "%s %s has %d bytes: use at most %d", field, quote(value), len(value), limit)
	}
	return nil
}
