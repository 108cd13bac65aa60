package cli

import (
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
	for _, flag := range parsed.Flags() {
		flag.Hidden = !takes(parsed.Selected(), flag)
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
