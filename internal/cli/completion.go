package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCmd struct {
	Shell string   `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
	Words []string `arg:"" optional:"" mayBeEmpty:"" sep:"none" help:"For the script: the words typed so far, after --."`
}

func (completionCmd) Help() string {
	return "Put one of these lines in your shell's start-up file.\n\n" + examples(
		`eval "$(gateway completion bash)"`,
		`eval "$(gateway completion zsh)"     # after compinit`,
		"gateway completion fish | source")
}

// completionScripts ask the program itself, so they never fall behind it. Where it offers nothing, they offer files.
var completionScripts = map[string]string{
	"bash": `_gateway() {
  local IFS=$'\n'
  COMPREPLY=($(gateway completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _gateway gateway
`,
	"zsh": `_gateway() {
  local -a found=(${(f)"$(gateway completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _gateway gateway
`,
	"fish": `function __gateway_words
  set -l word (commandline -ct)
  gateway completion fish -- (commandline -opc)[2..] "$word" 2>/dev/null | string match -e ''
end
complete -c gateway -f -n '__gateway_words >/dev/null' -a '(__gateway_words)'
`,
}

func (cmd *completionCmd) Run(parsed *kong.Context, c *console) error {
	if len(cmd.Words) == 0 {
		_, err := io.WriteString(c.out, completionScripts[cmd.Shell])
		return err
	}
	before, begun := cmd.Words[:len(cmd.Words)-1], cmd.Words[len(cmd.Words)-1]
	for _, word := range wordsAfter(parsed.Model.Node, before, strings.HasPrefix(begun, "-")) {
		if strings.HasPrefix(word, begun) {
			c.say("%s", word)
		}
	}
	return nil
}

// wordsAfter lists what may follow some words: verbs, flags, or the values of an enum.
func wordsAfter(command *kong.Node, before []string, wantFlags bool) (words []string) {
	var open *kong.Flag // awaiting its value
	arguments := 0
	for _, word := range before {
		named := func(child *kong.Node) bool { return child.Name == word || slices.Contains(child.Aliases, word) }
		switch verb := slices.IndexFunc(command.Children, named); {
		case word == "=": // bash splits --flag=value
		case open != nil:
			open = nil
		case strings.HasPrefix(word, "-"):
			for _, flag := range flagsOf(command) {
				if word == "--"+flag.Name && !flag.IsBool() {
					open = flag
				}
			}
		case verb >= 0:
			command = command.Children[verb]
		default:
			arguments++
		}
	}
	switch {
	case open != nil:
		return choices(open.Value)
	case wantFlags:
		for _, flag := range flagsOf(command) {
			words = append(words, "--"+flag.Name)
		}
	case arguments < len(command.Positional):
		return choices(command.Positional[arguments])
	default:
		for _, child := range command.Children {
			words = append(words, child.Name)
		}
	}
	return words
}

func flagsOf(command *kong.Node) []*kong.Flag {
	return slices.DeleteFunc(slices.Concat(command.AllFlags(true)...), func(flag *kong.Flag) bool { return !takes(command, flag) })
}

func choices(value *kong.Value) []string {
	return slices.DeleteFunc(value.EnumSlice(), func(choice string) bool { return choice == "" })
}
