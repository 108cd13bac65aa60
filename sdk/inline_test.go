package sdk

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/api"
)

func TestInlineEntriesAreThoseThatWereSent(t *testing.T) {
	texts := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune("\"\\/\n\x00u"))))
	for seed := range 500 {
		text := texts.Example(seed)
		sent := []api.Entry{{Text: text}, {
			Seq: seed, Role: api.RoleTool, Kind: api.KindToolResult, Text: text + `\`, Timestamp: math.MinInt64 + int64(seed),
			Tool: "t" + text, ToolCallID: "c" + text, Model: "m" + text, IsError: seed%2 == 0, Inherited: seed%3 == 0,
		}}
		if seed%10 == 0 {
			sent[0].Extra = []byte(`{"Text":[1.0,{"role":null}]}`)
		}
		array, err := encode(sent)
		if err != nil {
			t.Fatal(err)
		}
		got, err := inlineEntries(array)
		if diff := cmp.Diff(sent, got); diff != "" || err != nil {
			t.Fatalf("%s: %v\n%s", array, err, diff)
		}
	}
}
