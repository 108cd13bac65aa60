package lanes

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/api"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		filter     string
		yes, other []string
	}{
		{"*", []string{Main, Unknown, "team-a", "irc:dm:x"}, nil},
		{"", []string{Main}, []string{Unknown, "main", "::", "irc:dm:x"}},
		{Unknown, nil, []string{Unknown}},
		{"*:*:*", []string{"irc:dm:x", ":direct:x"}, []string{Main, Unknown, "team-a", "a:b"}},
		{"telegram:dm:*", []string{"telegram:direct:42", "Telegram:DM:a:b"}, []string{"telegram:group:42", ":direct:42"}},
		{"*:direct:Bob", []string{"irc:dm:Bob", ":dm:Bob"}, []string{"irc:dm:bob", "irc:dm:Bob:2", "irc:dm:*"}},
		{"matrix:*:@a:b.org", []string{"matrix:room:@a:b.org"}, []string{"matrix:room:@a", "*:room:@a:b.org"}},
		{"irc:dm:a*", []string{"irc:dm:a*"}, []string{"irc:dm:ab"}},
		{"team-a", []string{"team-a"}, []string{"Team-A", "team-ab", "*"}},
	} {
		for want, ids := range map[bool][]string{true: c.yes, false: c.other} {
			for _, id := range ids {
				if Match(c.filter, id) != want {
					t.Errorf("Match(%q, %q) should be %v", c.filter, id, want)
				}
			}
		}
	}
}

func TestCheckFilter(t *testing.T) {
	for _, filter := range []string{"", "*", "*:*:*", "team-a", "webchat:bob", ":dm:42", "irc:dm:a*", "matrix:dm:@a:b.org"} {
		if err := CheckFilter(filter); err != nil {
			t.Errorf("%q: %v", filter, err)
		}
	}
	for filter, fix := range map[string]string{
		"tele*:dm:42":             "whole channel or method",
		"telegram:d*:42":          "whole channel or method",
		"telegram:*":              `"telegram:*:*"`,
		"team-*":                  "every lane",
		"telegram:dm:":            "empty method or peer",
		"telegram::42":            "empty method or peer",
		Unknown:                   `only "*"`,
		strings.Repeat("x", 1025): "at most 1024",
	} {
		if err := CheckFilter(filter); api.CodeOf(err) == "" || !strings.Contains(err.Error(), fix) {
			t.Errorf("%.40q: got %v, want a problem with %q", filter, err, fix)
		}
	}
}

func TestMatchAgreesWithCanonical(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		filter := idText.Draw(t, "filter")
		lane := rapid.OneOf(idText, rapid.SampledFrom([]string{filter, strings.ToUpper(filter)})).Draw(t, "lane")
		canonical := Canonical(lane)
		if Canonical(canonical) != canonical || !Match(lane, canonical) {
			t.Fatalf("%q is not the same lane", canonical)
		}
		if Match(filter, lane) != Match(Canonical(filter), canonical) {
			t.Fatal("the spelling changed the answer")
		}
		if !strings.Contains(filter, "*") && Match(filter, lane) != (Canonical(filter) == canonical) {
			t.Fatal("an exact filter must match its own lane and no other")
		}
	})
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(100, func() {
		if !Match("Telegram:DM:*", Canonical("telegram:direct:42")) || FromKey("") != Main || KindOf("cron:x") == "" {
			t.Error("wrong answer")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
