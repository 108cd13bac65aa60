//go:build linux

package integration

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// BenchmarkLargeTranscript imports 200 MB and delivers it to a command. Run it with -benchtime 1x.
func BenchmarkLargeTranscript(b *testing.B) {
	const size = 200e6
	for _, entryBytes := range []int{4_000, 20_000_000} {
		b.Run(fmt.Sprint("entries-of-", entryBytes), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "large.jsonl")
			writeEntries(b, path, size/entryBytes, entryBytes)
			g := startGateway(b)
			p := g.install("reader")

			b.ResetTimer()
			importer := start(b, nil, gatewayBinary, "import", "--data", g.dir, path)
			importer.succeed()
			imported := b.Elapsed()
			agent := p.startAgent([]string{"sh", "-c", `wc -c < "$(sed 's/.*"transcriptPath":"\([^"]*\)".*/\1/')"`}, "--until-idle")
			delivered, err := strconv.Atoi(strings.TrimSpace(agent.succeed()))
			if b.StopTimer(); err != nil || delivered < size {
				b.Fatalf("the command got %d bytes: %v", delivered, err)
			}
			b.ReportMetric(size/1e6/imported.Seconds(), "import-MB/s")
			b.ReportMetric(size/1e6/(b.Elapsed()-imported).Seconds(), "deliver-MB/s")
			b.ReportMetric(g.peakMB(), "gateway-MB")
			b.ReportMetric(importer.finalPeakMB(), "import-MB")
			b.ReportMetric(agent.finalPeakMB(), "agent-MB")
		})
	}
}

func writeEntries(b *testing.B, path string, count, entryBytes int) {
	const piece = 4000
	file, err := os.Create(path)
	check(b, err)
	out := bufio.NewWriter(file)
	for seq := 1; seq <= count; seq++ {
		fmt.Fprintf(out, `{"seq":%d,"role":"user","text":"`, seq)
		for range entryBytes / piece {
			quoted, err := json.Marshal(someProse(piece))
			check(b, err)
			fmt.Fprintf(out, "%s", quoted[1:len(quoted)-1])
		}
		fmt.Fprintln(out, `"}`)
	}
	check(b, out.Flush())
	check(b, file.Close())
}

// finalPeakMB is peakMB for a process that has ended. Linux counts this
// process's size at the fork too, so it is an upper bound.
func (p *process) finalPeakMB() float64 {
	return float64(p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

// BenchmarkBacklog holds 1,000,000 open claims over 100,000 lanes. Run it with -benchtime 1x.
func BenchmarkBacklog(b *testing.B) {
	const claims, lanes, idle = 1_000_000, 100_000, 20 * time.Second
	g := startGateway(b)
	plugins := make([]*plugin, benchConsumers)
	for i := range plugins {
		plugins[i] = g.install(fmt.Sprint("plugin-", i))
	}
	endInBulk(b, g.admin, claims/benchConsumers, func(n int64) api.Session { return sessionOnLane(n, lanes) })

	began := time.Now()
	status, err := g.admin.Status(b.Context())
	check(b, err)
	b.ReportMetric(milliseconds(time.Since(began)), "status-ms")
	if pending := status.Consumers[0].Pending; pending != claims/benchConsumers {
		b.Fatalf("%d claims are pending", pending)
	}

	peak := g.peakMB()
	g.kill()
	began = time.Now()
	g.restart()
	plugins[0].finish(plugins[0].claim())
	b.ReportMetric(time.Since(began).Seconds(), "kill-to-claim-s")

	// Idle begins once the compactions and the snapshot that the load has left are done.
	for busy := true; busy; {
		before := g.cpuTime()
		time.Sleep(2 * time.Second)
		busy = g.cpuTime()-before > 200*time.Millisecond
	}
	before := g.cpuTime()
	time.Sleep(idle)
	b.ReportMetric(100*float64(g.cpuTime()-before)/float64(idle), "idle-cpu-%")
	b.ReportMetric(max(peak, g.peakMB()), "gateway-MB")
}
