package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// span is a duration in milliseconds, typed as in 30s, 1h30m, 14d or 2w.
type span int64

var longUnits = regexp.MustCompile(`[0-9.]+[dw]`)

func (s *span) UnmarshalText(text []byte) error {
	inHours := longUnits.ReplaceAllStringFunc(strings.TrimSpace(string(text)), func(part string) string {
		days, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			days *= 7
		}
		return strconv.FormatFloat(days*24, 'f', -1, 64) + "h"
	})
	duration, err := time.ParseDuration(inHours)
	if err != nil || duration != 0 && duration < time.Millisecond {
		return fmt.Errorf("%q is not a duration: write one such as 500ms, 30s, 1h30m or 14d", text)
	}
	*s = span(duration.Milliseconds())
	return nil
}

func (s span) duration() time.Duration { return time.Duration(s) * time.Millisecond }

// String is exact, and UnmarshalText reads it back.
func (s span) String() string { return s.leading(len(units)) }

var units = []struct {
	name   string
	length time.Duration
}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}

// leading spells the span in its largest units, dropping the rest.
func (s span) leading(places int) string {
	text, rest := "", s.duration()
	for _, unit := range units {
		if rest >= unit.length && places > 0 {
			text += fmt.Sprint(int64(rest/unit.length), unit.name)
			rest %= unit.length
		}
		if text != "" {
			places--
		}
	}
	return choose(text == "", "0s", text)
}

// moment is a time in Unix milliseconds, typed as a date or as how long ago. Zero means not given.
type moment int64

var momentLayouts = []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05"}

func (m *moment) UnmarshalText(text []byte) error {
	var back span
	if back.UnmarshalText(text) == nil {
		return m.set(time.Now().Add(-back.duration()))
	}
	stamp := strings.Replace(strings.ToUpper(strings.TrimSpace(string(text))), " ", "T", 1)
	for _, layout := range momentLayouts {
		if at, err := time.ParseInLocation(layout, stamp, time.Local); err == nil {
			return m.set(at)
		}
	}
	return fmt.Errorf("%q is not a time: write a date such as 2026-03-01 or 2026-03-01T14:30, or how long ago, such as 7d", text)
}

func (m *moment) set(at time.Time) error {
	*m = moment(max(at.UnixMilli(), 1))
	return nil
}

// clock spells Unix milliseconds in local time.
func clock(at int64) string {
	return choose(at == 0, blank, time.UnixMilli(at).Format(time.DateTime))
}

// relative spells Unix milliseconds as in "5m12s ago" or "in 29d23h".
func relative(at int64) string {
	switch ahead := span(at-time.Now().UnixMilli()) / 1000 * 1000; {
	case at == 0:
		return blank
	case ahead > 0:
		return "in " + ahead.leading(2)
	case ahead < 0:
		return (-ahead).leading(2) + " ago"
	default:
		return "now"
	}
}

// when spells Unix milliseconds both ways, and zero as "".
func when(at int64) string { return choose(at == 0, "", clock(at)+" ("+relative(at)+")") }
