package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/postlude-dev/postlude/lanes"
)

const (
	blank        = "-" // a table cell with nothing to say
	excerptRunes = 100
)

func count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func laneName(id string) string { return choose(id == lanes.Main, "(main)", id) }

// excerpt is the last line of an error, where programs put the cause, cut to fit a table.
func excerpt(text string) string {
	text = strings.TrimSpace(text)
	line := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	if cut := fmt.Sprintf("%.*s", excerptRunes, line); cut != line {
		return cut + "..."
	}
	return line
}
