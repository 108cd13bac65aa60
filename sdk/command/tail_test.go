package command_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/sdk/command"
)

func TestTailKeepsTheLongestWholeEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tail := command.Tail{Limit: rapid.IntRange(-1, 20).Draw(t, "limit")}
		all := rapid.StringOf(rapid.SampledFrom([]rune("aé語😀"))).Draw(t, "text")
		for rest := all; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "write")
			if _, err := tail.Write([]byte(rest[:n])); err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		want := all
		for len(want) > max(tail.Limit, 0) {
			_, size := utf8.DecodeRuneInString(want)
			want = want[size:]
		}
		if got, truncated := tail.Text(); got != want || int(truncated) != len(strings.TrimSuffix(all, want)) {
			t.Fatalf("got %q after %d bytes, want %q", got, truncated, want)
		}
	})
}
