package dispatch

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// Were these to change, every session that is sent again would be worked again.
func TestEntryHashesKeepTheirStoredValues(t *testing.T) {
	for entry, want := range map[string]uint64{
		`{"role": "user", "text": "caf\u00e9\n"}`: 0xb67fd381ae672dc5,
		`{"role": "tool", "kind": "toolResult", "tool": "t", "toolCallId": "c", "model": "m", "timestamp": 5, "isError": true, "b": 1, "a": []}`: 0xb6ff5be67445b79f,
	} {
		for _, room := range []int{-1, 100} {
			var e incoming
			if err := e.read(jsontext.NewDecoder(strings.NewReader(entry)), 1, room); err != nil {
				t.Fatal(err)
			}
			if hash, err := e.hash(); hash != want {
				t.Errorf("%s has the hash %#x (%v), want %#x", entry, hash, err, want)
			}
		}
	}
}
