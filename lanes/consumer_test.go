package lanes

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestConsumerIDsNeverCollide(t *testing.T) {
	if got := ConsumerID("@me/learner", "lesson.capture", "nightly"); got != "@me/learner:lesson.capture/nightly" {
		t.Errorf("id is %q", got)
	}
	// An id that can be taken apart again belongs to one triple only.
	rapid.Check(t, func(t *rapid.T) {
		plugin := rapid.StringMatching(`[a:/.]{1,6}`).Draw(t, "plugin")
		kind := rapid.StringMatching(`[a-z][a-z0-9.-]{0,3}`).Draw(t, "kind")
		sub := rapid.StringMatching(`([a-z][a-z0-9-]{0,3})?`).Draw(t, "sub")
		id := ConsumerID(plugin, kind, sub)
		colon := strings.LastIndex(id, ":")
		if gotKind, gotSub, _ := strings.Cut(id[colon+1:], "/"); id[:colon] != plugin || gotKind != kind || gotSub != sub {
			t.Fatalf("%q reads back differently", id)
		}
	})
}

// Tokens name stored consumers and folders. The hashes are from sha256sum.
func TestTokensAreStable(t *testing.T) {
	for id, want := range map[string]string{
		"":          "e3b0c44298fc1c149afbf4c8996fb924",
		"My.Plug:a": "my-plug-a_46442e3455e90f7676e9df5c1885b399",
	} {
		if got := Token(id); got != want {
			t.Errorf("Token(%q) is %q, want %q", id, got, want)
		}
	}
}

func TestTokensAreSafeAndDistinct(t *testing.T) {
	safe := regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{31,56}$`)
	rapid.Check(t, func(t *rapid.T) {
		id := strings.Repeat(idText.Draw(t, "id"), rapid.IntRange(1, 500).Draw(t, "times"))
		if !safe.MatchString(Token(id)) {
			t.Fatalf("token is %q", Token(id))
		}
		for _, other := range []string{id + " ", id + ".", strings.ToUpper(id), strings.ToValidUTF8(id, "\ufffd")} {
			if other != id && Token(other) == Token(id) {
				t.Fatalf("collides with %q", other)
			}
		}
	})
}
