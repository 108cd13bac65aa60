package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

func report(c claim, d digest, sum totals) string {
	title := []string{plain(c.SessionID, 200)}
	if c.LaneID != "" {
		title = append(title, "lane "+plain(c.LaneID, 80))
	}
	if c.SessionKind != "" {
		title = append(title, plain(c.SessionKind, 80))
	}
	if c.FromSeq > 1 {
		title = append(title, fmt.Sprintf("continued at entry %d", c.FromSeq))
	}
	return fmt.Sprintf("%s\n  asked   %s\n  turns   %d\n  tools   %s\n  so far  %s, %s, %s\n\n",
		strings.Join(title, " · "),
		cmp.Or(plain(d.asked, 160), "(nothing)"),
		d.turns,
		cmp.Or(toolList(d.tools), "(none)"),
		count(sum.Sessions, "session"), count(sum.Turns, "turn"), count(sum.ToolCalls, "tool call"))
}

// toolList names the most used tools first.
func toolList(calls map[string]int) string {
	names := slices.SortedFunc(maps.Keys(calls), func(a, b string) int {
		return cmp.Or(calls[b]-calls[a], cmp.Compare(a, b))
	})
	for i, name := range names {
		names[i] = fmt.Sprintf("%s ×%d", cmp.Or(plain(name, 60), "(unnamed)"), calls[name])
	}
	return strings.Join(names, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// plain makes someone else's text one short line that cannot steer a terminal.
func plain(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > limit {
		line = append(line[:limit-1], '…')
	}
	return string(line)
}
