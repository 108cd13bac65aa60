package cli

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// takes is false for a global flag that a command has no use for.
func takes(command *kong.Node, flag *kong.Flag) bool {
	return command == nil || !slices.Contains(strings.Split(command.Tag.Get("without"), ","), flag.Name)
}

func refuseMeaningless(parsed *kong.Context) error {
	for _, flag := range parsed.Flags() {
		if !takes(parsed.Selected(), flag) && typed(parsed, flag.Name) {
			return fmt.Errorf("%s does not take --%s", verbOf(parsed.Selected()), flag.Name)
		}
	}
	return nil
}

// refuseEmpty keeps an unset shell variable from turning a filter into "everything".
func refuseEmpty(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		value := step.Positional
		if step.Flag != nil {
			value = step.Flag.Value
		}
		if value != nil && isEmpty(value.Target) && !value.Tag.Has("mayBeEmpty") {
			return fmt.Errorf("%s is empty: give it a value", value.ShortSummary())
		}
	}
	return nil
}

func isEmpty(value reflect.Value) bool {
	repeated, _ := reflect.TypeAssert[[]string](value)
	return slices.Contains(repeated, "") || value.Kind() == reflect.String && value.IsZero()
}

// misused explains a command line that cannot run. One that lacks only its verb gets the help.
func (c *console) misused(parsed *kong.Context, err error) int {
	command := parsed.Selected()
	if command == nil {
		command = parsed.Model.Node
	}
	if parsed.Error == nil && len(command.Children) > 0 {
		parsed.Stdout = c.Stderr
		_ = parsed.PrintUsage(false)
		return exitUsage
	}
	c.remark("gateway: %v", err)
	c.remark("See %s.", c.command(strings.TrimSpace(verbOf(command)+" --help")))
	return exitUsage
}
