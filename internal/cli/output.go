package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/term"

	"github.com/postlude-dev/postlude/api"
)

// console prints answers on stdout, and remarks about them on stderr.
type console struct {
	Process
	out    *bufio.Writer // keeps the first write error for flush
	asJSON bool
	// where holds the typed flags that a suggested command needs to reach the same gateway.
	where string
}

func newConsole(process Process) *console {
	return &console{Process: process, out: bufio.NewWriter(process.Stdout)}
}

// aside is a console for a command whose stdout belongs to someone else.
func (c *console) aside() *console {
	aside := *c
	aside.out = bufio.NewWriter(c.Stderr)
	return &aside
}

func (c *console) flush() error { return c.out.Flush() }

// say prints one line of the answer.
func (c *console) say(format string, args ...any) {
	fmt.Fprintln(c.out, oneLine(fmt.Sprintf(format, args...)))
}

// quote prints foreign text of any length, indented so that it cannot pose as ours.
func (c *console) quote(indent, text string) {
	for line := range strings.Lines(strings.TrimRight(text, "\r\n")) {
		fmt.Fprintln(inert{c.out}, strings.TrimRight(indent+line, " \r\n"))
	}
}

// remark prints one line on stderr, after the answer so far.
func (c *console) remark(format string, args ...any) {
	_ = c.flush()
	fmt.Fprintln(c.Stderr, oneLine(fmt.Sprintf(format, args...)))
}

// answer prints value for programs, or else calls forPeople.
func (c *console) answer(value any, forPeople func()) error {
	if c.asJSON {
		return c.printJSON(value, jsontext.WithIndent("  "))
	}
	forPeople()
	return nil
}

// printJSON prints a value and a newline.
func (c *console) printJSON(value any, options ...json.Options) error {
	if err := json.MarshalWrite(inert{c.out}, value, append(options, api.Lenient, json.Deterministic(true))...); err != nil {
		return err
	}
	return c.out.WriteByte('\n')
}

// row is a line of a table.
type row []any

func (c *console) table(rows ...row) {
	columns := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = oneLine(fmt.Sprint(cell))
		}
		fmt.Fprintln(columns, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
	}
	_ = columns.Flush()
}

// facts prints rows of a label and a value, leaving out those with no value.
func (c *console) facts(rows ...row) {
	var known []row
	for _, fact := range rows {
		if fact[1] != "" {
			known = append(known, fact)
		}
	}
	c.table(known...)
}

// list prints a table with a row for each item, or a remark if there is none.
func list[T any](c *console, items []T, none string, heading row, cells func(T) row) {
	if len(items) == 0 {
		c.remark("%s", none)
		return
	}
	rows := []row{heading}
	for _, item := range items {
		rows = append(rows, cells(item))
	}
	c.table(rows...)
}

// command spells a command to suggest: the verb as it is, then quoted values.
func (c *console) command(verb string, values ...string) string {
	line := "gateway " + verb
	for _, value := range values {
		line += " " + shellWord(value)
	}
	return "`" + line + c.where + "`"
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *console) logger(level string, asJSON bool) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: inert{c.Stderr}, Level: hclog.LevelFromString(level), JSONFormat: asJSON})
}
