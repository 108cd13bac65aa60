package cli

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// variableOf names a flag's environment variable, or "" if it has none.
//
// The global flags, those of serve and those tagged shared have plain names.
// The rest carry their command, so that POSTLUDE_SESSION_PURGE_FORCE forces
// nothing else.
func variableOf(command *kong.Node, flag *kong.Flag) string {
	if flag.Name == "help" || flag.Name == "version" {
		return ""
	}
	name := flag.Name
	if command.Name != "serve" && !flag.Tag.Has("shared") {
		name = strings.TrimSpace(verbOf(command) + " " + name)
	}
	return "POSTLUDE_" + strings.ToUpper(strings.NewReplacer(" ", "_", "-", "_").Replace(name))
}

// verbOf is a command as typed, such as "session purge".
func verbOf(command *kong.Node) string {
	if command.Parent == nil {
		return ""
	}
	return strings.TrimSpace(verbOf(command.Parent) + " " + command.Name)
}

// fromVariables fills in the flags that were not typed. An empty variable
// counts as unset, and commas separate the values of a repeatable flag.
func fromVariables(getenv func(string) string) kong.ResolverFunc {
	return func(parsed *kong.Context, owner *kong.Path, flag *kong.Flag) (any, error) {
		name := variableOf(owner.Node(), flag)
		text := getenv(name)
		// A typed --data names a gateway, and must not lose to the environment's.
		if text == "" || flag.Name == "url" && typed(parsed, "data") {
			return nil, nil
		}
		if flag.IsSlice() {
			var values []any
			for value := range strings.SplitSeq(text, ",") {
				values = append(values, strings.TrimSpace(value))
			}
			return values, nil
		}
		// Tried here because kong's own message would not name the variable.
		token := kong.Token{Type: kong.FlagValueToken, Value: text}
		trial := &kong.DecodeContext{Value: flag.Value, Scan: kong.ScanFromTokens(token)}
		if err := flag.Mapper.Decode(trial, reflect.New(flag.Target.Type()).Elem()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return text, nil
	}
}

// typed reports whether a flag was on the command line.
func typed(parsed *kong.Context, name string) bool {
	return slices.ContainsFunc(parsed.Path, func(step *kong.Path) bool {
		return step.Flag != nil && step.Flag.Name == name && !step.Resolved
	})
}
