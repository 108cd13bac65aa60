package config

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

func withSchema(schema string) (*Manifest, error) {
	return parse(`{id: "my.plugin", configSchema: ` + schema + `}`)
}

func TestCheckConfig(t *testing.T) {
	manifest := must(withSchema(`{
		$schema: "http://json-schema.org/draft-07/schema#",
		type: "object", additionalProperties: false, required: ["key"],
		definitions: {key: {type: "string", pattern: "^sk-"}},
		properties: {
			key: {$ref: "#/definitions/key"},
			url: {format: "uri"},
			tool: {pattern: "^(?!secret).+"},
			slow: {pattern: "^(?=a)(a+)+$"},
			sizes: {items: {type: "integer", maximum: 9007199254740992}},
		},
	}`))
	for _, value := range []string{``, `{"key": "sk-1", "tool": "grep", "sizes": [9007199254740992]}`} {
		if err := manifest.CheckConfig([]byte(value)); err != nil {
			t.Errorf("%s: %v", value, err)
		}
	}
	for value, words := range map[string][]string{
		`{}`:                            {`plugins["my.plugin"].config: missing property 'key'`},
		`{"key": "secret"}`:             {"config.key", "^sk-"},
		`{"key": "sk-", "other": 1}`:    {"'other' not allowed"},
		`{"url": "secret"}`:             {"config.url", "valid uri"},
		`{"tool": "secret"}`:            {"config.tool"},
		`{"sizes": [9007199254740993]}`: {"sizes[0]", "maximum"},
		`{"key": "secret"`:              {"not valid JSON"},

		`{"sizes": ["secret", "", "", "", "", "", ""]}`: {"want integer", "and 3 more"},
		`{"slow": "` + strings.Repeat("a", 60) + `!"}`:  {"config.slow"},
	} {
		err := manifest.CheckConfig([]byte(value))
		wantProblem(t, err, api.CodeInvalidInput, words...)
		if err != nil && strings.Contains(strings.ReplaceAll(err.Error(), "(?!secret)", ""), "secret") {
			t.Errorf("the value shows in %q", err)
		}
	}
	wantProblem(t, manifest.CheckConfig([]byte(`{"sizes": [1e999999999]}`)), api.CodeTooLarge, "sizes[0]")
}

func TestWithoutASchemaAnyObjectFits(t *testing.T) {
	manifest := must(parse(`{id: "a"}`))
	check(manifest.CheckConfig([]byte(`{"any": 1}`)))
	wantProblem(t, manifest.CheckConfig([]byte(`[]`)), api.CodeInvalidInput, "want object")
}

func TestBadSchemas(t *testing.T) {
	for schema, word := range map[string]string{
		`"schema.json"`:                      "not an object",
		`{properties: {a: {type: "strng"}}}`: "configSchema.properties.a.type",
		`{pattern: "("}`:                     "configSchema.pattern",
		`{$ref: "#/$defs/gone"}`:             "gone",
	} {
		_, err := withSchema(schema)
		wantProblem(t, err, api.CodeInvalidInput, word)
	}
	endless := must(withSchema(`{$ref: "#"}`))
	wantProblem(t, endless.CheckConfig([]byte(`{}`)), api.CodeInvalidInput, "cycle")
}

func TestSchemasLoadNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	dir := t.TempDir()
	t.Chdir(dir)
	check(os.WriteFile("other.json", []byte(`{}`), 0o600))
	file := "file://" + filepath.Join(dir, "other.json")
	for _, schema := range []string{
		`{$ref: "other.json"}`, `{$ref: "` + file + `"}`, `{$ref: "` + server.URL + `"}`, `{$schema: "` + file + `"}`,
	} {
		_, err := withSchema(schema)
		wantProblem(t, err, api.CodeInvalidInput, "no file or URL")
	}
}
