package cli

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// examples lays out command lines for a Help method.
func examples(lines ...string) string {
	return "Examples:\n\n  " + strings.Join(lines, "\n  ")
}

func printHelp(options kong.HelpOptions, parsed *kong.Context) error {
	prepareHelp(parsed.Model.Node)
	if command := parsed.Selected(); command != nil {
		command.Group = nil // or its verbs would be listed under that title
	}
	for _, flag := range meaningless(parsed) {
		flag.Hidden = true
	}
	return kong.DefaultHelpPrinter(options, parsed)
}

// prepareHelp names each flag's variable, and drops what would clutter the lists of commands.
func prepareHelp(command *kong.Node) {
	for _, flag := range command.Flags {
		if name := variableOf(command, flag); name != "" {
			flag.Help += " [" + name + "]"
		}
	}
	command.Aliases = nil
	for _, child := range command.Children {
		prepareHelp(child)
	}
}

// meaningless lists the global flags that the chosen command has no use for.
func meaningless(parsed *kong.Context) []*kong.Flag {
	var names []string
	if command := parsed.Selected(); command != nil {
		names = strings.Split(command.Tag.Get("without"), ",")
	}
	return slices.DeleteFunc(parsed.Flags(), func(flag *kong.Flag) bool { return !slices.Contains(names, flag.Name) })
}

func refuseMeaningless(parsed *kong.Context) error {
	for _, flag := range meaningless(parsed) {
		if typed(parsed, flag.Name) {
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
		if value != nil && value.Target.Kind() == reflect.String && value.Target.IsZero() && !value.Tag.Has("mayBeEmpty") {
			return fmt.Errorf("%s is empty: give it a value", value.ShortSummary())
		}
	}
	return nil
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
