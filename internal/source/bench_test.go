package source_test

import (
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/internal/hosttest"
	"github.com/postlude-dev/postlude/internal/source"
)

// BenchmarkImport imports 200 MB of Claude Code sessions into an empty gateway
// in the same process. A turn is a request, a reply, and 4 KB of Go's own source from a tool.
func BenchmarkImport(b *testing.B) {
	const (
		record = `{"parentUuid":null,"isSidechain":false,"cwd":"/srv/shop","version":"2.1.0","sessionId":"s%[1]d","timestamp":"2026-01-01T00:00:00.000Z",`
		turn   = record + `"type":"user","uuid":"a%[2]d","message":{"role":"user","content":%[3]s}}` + "\n" +
			record + `"type":"assistant","uuid":"b%[2]d","message":{"model":"m","content":[{"type":"text","text":%[3]s},{"type":"tool_use","id":"t","name":"Read","input":{"path":"a.go"}}]}}` + "\n" +
			record + `"type":"user","uuid":"c%[2]d","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":%[4]s}]},"toolUseResult":{"content":%[4]s}}` + "\n"
	)
	code := goSource(b)
	for _, files := range []int{2, 100, 4000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			dir, total, turns := b.TempDir(), 0, 0
			for file := range files {
				var log strings.Builder
				for ; log.Len() < 200e6/files; turns++ {
					fmt.Fprintf(&log, turn, file, turns, strconv.Quote(strings.Repeat("Why does the cart's test fail? ", 8)), code[turns%len(code)])
				}
				hosttest.Append(b, filepath.Join(dir, fmt.Sprint("s", file, ".jsonl")), log.String(), time.Now())
				total += log.Len()
			}
			b.SetBytes(int64(total))
			for b.Loop() {
				b.StopTimer()
				gw := gatewaytest.Start(b)
				b.StartTimer()
				report, err := source.Import(b.Context(), gw.Admin, []string{dir}, source.Options{})
				if err != nil || report.New != files || report.DamagedLines > 0 {
					b.Fatal(report, err)
				}
			}
		})
	}
}

// goSource is pieces of real code, each as a JSON string.
func goSource(b *testing.B) (pieces []string) {
	paths, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, "src/runtime/*.go"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		for piece := range slices.Chunk(text, 4<<10) {
			quoted, _ := jsontext.AppendQuote(nil, piece) // a character cut in two is replaced
			pieces = append(pieces, string(quoted))
		}
	}
	if pieces == nil {
		b.Skip("Go's source is not installed")
	}
	return pieces
}
