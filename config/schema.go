package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/postlude-dev/postlude/api"
)

const (
	schemaURL      = "manifest:///configSchema"
	patternTimeout = 250 * time.Millisecond
	problemsShown  = 5
	maxSubschemas  = 5000 // the compiler's time grows with their square
)

// CheckConfig checks plugins.<id>.config against the manifest's configSchema.
// An absent value passes, so a plugin can be installed before it is configured.
// The error holds no string of the value's, since that may be a secret.
func (m *Manifest) CheckConfig(value jsontext.Value) error {
	if len(value) == 0 {
		return nil
	}
	place := []string{"plugins", m.ID, "config"}
	if err := checkJSON(fieldPath(slices.Values(place)), value, maxRuntimeBytes); err != nil {
		return err
	}
	schema, err := compileSchema(m.ConfigSchema)
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return err
	}
	err = schema.Validate(instance)
	if mismatch, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return api.Invalidf("%s: change the value to fit the plugin's configSchema", explain(place, mismatch))
	}
	return err
}

func compileSchema(source jsontext.Value) (*jsonschema.Schema, error) {
	if len(source) == 0 {
		source = jsontext.Value(`{"type":"object"}`)
	}
	if source.Kind() != '{' {
		return nil, api.Invalidf(`configSchema is not an object: write a JSON Schema in place, as in {"type": "object"}`)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, schemaProblem(err)
	}
	if countSubschemas(document) > maxSubschemas {
		return nil, api.Errorf(api.CodeTooLarge, "configSchema holds over %d objects and booleans: share parts through $defs",
			maxSubschemas)
	}
	compiler := jsonschema.NewCompiler()
	// Plugins mix draft 7's tuples with $defs, and 2019 reads both.
	compiler.DefaultDraft(jsonschema.Draft2019)
	compiler.UseLoader(nil) // the default one reads files
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, schemaProblem(err)
	}
	schema, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, schemaProblem(err)
	}
	return schema, nil
}

// countSubschemas counts every value that could be a schema.
func countSubschemas(value any) (count int) {
	switch value := value.(type) {
	case bool:
		count++
	case map[string]any:
		count++
		for _, member := range value {
			count += countSubschemas(member)
		}
	case []any:
		for _, item := range value {
			count += countSubschemas(item)
		}
	}
	return count
}

func schemaProblem(err error) error {
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return api.Invalidf("configSchema refers to %s, and no file or URL is ever loaded: copy that schema into $defs",
			quote(strings.TrimPrefix(outside.URL, "manifest:///")))
	}
	reason := "configSchema: " + strings.ReplaceAll(err.Error(), schemaURL, "")
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if mismatch, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			reason = explain([]string{"configSchema"}, mismatch)
		}
	}
	return api.Invalidf("%.2000s: make it a valid JSON Schema", reason)
}

// explain lists the first few causes of a mismatch, in a stable order.
func explain(place []string, mismatch *jsonschema.ValidationError) string {
	var problems []string
	for pending := []*jsonschema.ValidationError{mismatch}; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		pending = append(pending, next.Causes...)
		if len(next.Causes) == 0 {
			field := fieldPath(slices.Values(slices.Concat(place, next.InstanceLocation)))
			problems = append(problems, fmt.Sprintf("%s: %.300s", field, withoutValue(next.ErrorKind)))
		}
	}
	slices.Sort(problems)
	if problems = slices.Compact(problems); len(problems) > problemsShown {
		problems = append(problems[:problemsShown], fmt.Sprintf("and %d more", len(problems)-problemsShown))
	}
	return strings.Join(problems, "; ")
}

func withoutValue(problem jsonschema.ErrorKind) string {
	switch problem := problem.(type) {
	case *kind.Pattern:
		return "does not match the pattern " + quote(problem.Want)
	case *kind.Format:
		return "is not a valid " + problem.Want
	case *kind.AdditionalProperties:
		slices.Sort(problem.Properties)
	}
	return problem.LocalizedString(message.NewPrinter(language.English))
}

// compilePattern prefers Go's engine, whose time is linear. Schemas are written
// for JavaScript, though, and some use lookahead, which only backtracking has.
func compilePattern(source string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(source); err == nil {
		return linear, nil
	}
	pattern, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	pattern.MatchTimeout = patternTimeout
	return backtracking{pattern}, nil
}

type backtracking struct{ *regexp2.Regexp }

// MatchString counts running out of time as no match.
func (b backtracking) MatchString(text string) bool {
	matched, err := b.Regexp.MatchString(text)
	return matched && err == nil
}
