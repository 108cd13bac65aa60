package cli

import (
	"strings"
	"testing"
	"time"
)

func TestSpans(t *testing.T) {
	for typed, want := range map[string]string{
		"0": "0s", "250ms": "250ms", "90s": "1m30s", "14d": "14d", "2w": "14d", "1.5d": "1d12h", " 1d2h3m ": "1d2h3m",
		"30": "", "-1d": "", "1us": "", "1y": "", "1..d": "", "999999d": "", "": "",
	} {
		var s span
		err := s.UnmarshalText([]byte(typed))
		equal(t, typed, choose(err == nil, s.String(), ""), want)
	}
	equal(t, "the leading units", span(day.Milliseconds()+61_000).leading(2), "1d")
}

func TestMoments(t *testing.T) {
	for typed, want := range map[string]time.Time{
		"2026-03-01":                time.Date(2026, 3, 1, 0, 0, 0, 0, time.Local),
		"2026-03-01 14:30":          time.Date(2026, 3, 1, 14, 30, 0, 0, time.Local),
		"2026-03-01 14:30:05":       time.Date(2026, 3, 1, 14, 30, 5, 0, time.Local),
		"2026-03-01t14:30:05+02:00": time.Date(2026, 3, 1, 12, 30, 5, 0, time.UTC),
		"1970-01-01T00:00:00Z":      time.UnixMilli(1), // zero would mean no bound
	} {
		var m moment
		check(t, m.UnmarshalText([]byte(typed)))
		equal(t, typed, int64(m), want.UnixMilli())
	}
	if new(moment).UnmarshalText([]byte("01/02/2026")) == nil {
		t.Error("an ambiguous date was accepted")
	}
}

func TestShellWords(t *testing.T) {
	for word, want := range map[string]string{
		"p:work/a": "p:work/a", "": "''", "a b": "'a b'", "$(x)": "'$(x)'", "it's": `'it'\''s'`, "a\n'\\": `$'a\u000a\'\\'`,
	} {
		equal(t, word, shellWord(word), want)
	}
}

func TestAStreamMayBeCutAnywhere(t *testing.T) {
	const text = "é日本😀\u009b\xff\x1b\n"
	for cut := range len(text) {
		var shown strings.Builder
		stream := &inertStream{to: &shown}
		for _, part := range []string{text[:cut], text[cut:]} {
			_, err := stream.Write([]byte(part))
			check(t, err)
		}
		equal(t, "shown", shown.String(), "é日本😀\\u009b\ufffd\\u001b\n")
	}
}
