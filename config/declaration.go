package config

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

const (
	maxSubCursors = 8
	maxNameBytes  = 128  // an effect kind or a sub-cursor
	maxFilters    = 1000 // lanes or scopes in one declaration
)

// Neither allows ':' or '/', which is what keeps consumer ids apart.
var (
	effectKindName = regexp.MustCompile(`^[a-z][a-z0-9.-]*$`)
	subCursorName  = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

var sessionKinds = []api.SessionKind{api.SessionSubagent, api.SessionCron, api.SessionHeartbeat}

// Declaration is one item of a manifest's sessionConsumers, as written.
// Manifest.Consumers fills in the defaults.
type Declaration struct {
	EffectKind    string            `json:"effectKind"`
	SubCursors    []string          `json:"subCursors,omitzero"`
	ConsumeScopes []string          `json:"consumeScopes,omitzero"`
	ConsumeLanes  []string          `json:"consumeLanes,omitzero"`
	ConsumeKinds  []api.SessionKind `json:"consumeKinds,omitzero"`
	Enabled       *bool             `json:"enabled,omitzero"`
	Ordered       bool              `json:"ordered,omitzero"`
	Limits        api.Limits        `json:"limits,omitzero"`
}

func (d Declaration) validate() error {
	if d.EffectKind == "" {
		return api.Invalidf(`effectKind is missing: name the work, as in "effectKind": "lesson-capture"`)
	}
	for _, err := range []error{
		checkName("effectKind", d.EffectKind, effectKindName, "digits, dots and dashes"),
		checkList("subCursors", d.SubCursors, maxSubCursors, d.checkSubCursor),
		checkList("consumeScopes", d.ConsumeScopes, maxFilters, checkScope),
		checkList("consumeLanes", d.ConsumeLanes, maxFilters, lanes.CheckFilter),
		checkList("consumeKinds", d.ConsumeKinds, maxFilters, checkKind),
	} {
		if err != nil {
			return err
		}
	}
	if err := d.Limits.Validate(); err != nil {
		return within("limits", err)
	}
	return nil
}

func checkList[T any](field string, items []T, limit int, check func(T) error) error {
	if err := checkCount(field, len(items), limit); err != nil {
		return err
	}
	for i, item := range items {
		if err := check(item); err != nil {
			return within(fmt.Sprintf("%s[%d]", field, i), err)
		}
	}
	return nil
}

func checkName(field, name string, grammar *regexp.Regexp, others string) error {
	if !grammar.MatchString(name) {
		return api.Invalidf("%s %s is not a valid name: begin with a-z, and go on with a-z, %s", field, quote(name), others)
	}
	return checkLength(field, name, maxNameBytes)
}

func (d Declaration) checkSubCursor(name string) error {
	if first := slices.Index(d.SubCursors, name); slices.Contains(d.SubCursors[first+1:], name) {
		return api.Invalidf("sub-cursor %s is a duplicate: list it once", quote(name))
	}
	return checkName("sub-cursor", name, subCursorName, "digits and dashes")
}

func checkScope(scope string) error {
	if scope == "" {
		return api.Invalidf("the scope is empty: name it or remove it")
	}
	return checkLength("scope", scope, api.MaxIDBytes)
}

func checkKind(kind api.SessionKind) error {
	if !slices.Contains(sessionKinds, kind) {
		return api.Invalidf("kind %s is unknown: use one of %q", quote(string(kind)), sessionKinds)
	}
	return nil
}
