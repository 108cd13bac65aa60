package transcript

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

// BenchmarkRead reads 16 MB of turns in the proportions of a working session:
// a short request and reply, and 4 KB of source code from a tool.
func BenchmarkRead(b *testing.B) {
	say := strconv.Quote(strings.Repeat("Why does the test of the cart fail? ", 8))
	code := strconv.Quote(strings.Repeat("\tif err := run(ctx, \"step\"); err != nil {\n\t\treturn err\n\t}\n", 70))
	const at = `"timestamp":"2026-01-01T00:00:00.000Z"`
	const claude = `{"parentUuid":null,"isSidechain":false,"cwd":"/srv/shop","version":"2.1.0","sessionId":"s",` + at
	claudeTurn := claude + `,"type":"user","uuid":"a%[1]d","message":{"role":"user","content":%[2]s}}
` + claude + `,"type":"assistant","uuid":"b%[1]d","message":{"model":"m","content":[{"type":"text","text":%[2]s},{"type":"tool_use","id":"t","name":"Read","input":{"path":"a.go"}}],"usage":{"input_tokens":4,"output_tokens":9}}}
` + claude + `,"type":"user","uuid":"c%[1]d","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":%[3]s}]},"toolUseResult":{"content":%[3]s}}
`
	for _, c := range []struct{ name, turn string }{
		{"claude-code", claudeTurn},
		{"claude-code.zst", claudeTurn},
		{"codex", `{` + at + `,"type":"response_item","payload":{"type":"message","id":"%[1]d","role":"user","content":[{"type":"input_text","text":%[2]s}]}}
{` + at + `,"type":"event_msg","payload":{"type":"user_message","message":%[2]s}}
{` + at + `,"type":"response_item","payload":{"type":"function_call_output","call_id":"c","output":%[3]s}}
`},
		{"openclaw", `{"type":"message","id":"a%[1]d",` + at + `,"message":{"role":"user","content":[{"type":"text","text":%[2]s}]}}
{"type":"message","id":"b%[1]d",` + at + `,"message":{"role":"toolResult","toolCallId":"c","content":[{"type":"text","text":%[3]s}]}}
`},
		{"sharegpt", `{"id":"s%[1]d","conversations":[{"from":"human","value":%[2]s},{"from":"gpt","value":%[3]s}]}
`},
		{"messages", `{"role":"user","name":"%[1]d","content":%[2]s}
{"role":"tool","content":%[3]s}
`},
	} {
		b.Run(c.name, func(b *testing.B) {
			var log strings.Builder
			for i := 0; log.Len() < 16<<20; i++ {
				fmt.Fprintf(&log, c.turn, i, say, code)
			}
			text := log.String()
			b.SetBytes(int64(len(text)))
			if strings.HasSuffix(c.name, ".zst") {
				text = compress(text)
			}
			f, err := Open(write(b, c.name, text))
			if err != nil {
				b.Fatal(err)
			}
			defer f.Close()
			for b.Loop() {
				for _, err := range f.Entries(api.ViewFull) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			equal(b, "stats", f.Stats, Stats{})
		})
	}
}
