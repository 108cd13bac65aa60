//go:build linux

package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// The load of the throughput benchmarks. One iteration is one session.
const (
	benchProducers = 64
	benchConsumers = 4
	benchSlots     = 1000
	benchBulk      = 250
)

// prose is made-up text that compresses about as well as a chat does.
var prose = sync.OnceValue(func() string {
	random := rand.New(rand.NewPCG(1, 1))
	words := make([]string, 5000)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	var text strings.Builder
	for pick := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1)); text.Len() < 16<<20; {
		text.WriteString(words[pick.Uint64()] + []string{" ", " ", " ", " ", " ", " ", ", ", ".\n"}[random.IntN(8)])
	}
	return text.String()
})

func someProse(size int) string { return prose()[rand.IntN(len(prose())-size):][:size] }

// benchSession has 4 KiB of text in four entries.
func benchSession(n int64) api.Session {
	return session("session-"+strconv.FormatInt(n, 10), someProse(1024), someProse(1024), someProse(1024), someProse(1024))
}

// traffic drives a deployment through the Go SDK.
type traffic struct {
	b       *testing.B
	host    *sdk.Client
	workers []*sdk.Client
}

func newTraffic(b *testing.B, g *gateway) *traffic {
	prose()
	l := &traffic{b: b, host: g.client(g.token(api.TokenRequest{Role: api.TokenHost}))}
	for i := range benchConsumers {
		l.workers = append(l.workers, g.install(fmt.Sprint("plugin-", i)).Client)
	}
	return l
}

// spread shares count calls among goroutines.
func spread(b *testing.B, goroutines, count int, call func(n int64) error) {
	var (
		next    atomic.Int64
		callers errgroup.Group
	)
	for range goroutines {
		callers.Go(func() error {
			for n := next.Add(1) - 1; n < int64(count); n = next.Add(1) - 1 {
				if err := call(n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(b, callers.Wait())
}

func (l *traffic) endEach() {
	spread(l.b, benchProducers, l.b.N, func(n int64) error {
		_, err := l.host.EndSession(l.b.Context(), benchSession(n))
		return err
	})
}

func endInBulk(b *testing.B, host *sdk.Client, count int, session func(n int64) api.Session) {
	spread(b, 2, (count+benchBulk-1)/benchBulk, func(batch int64) error {
		var sessions []api.Session
		for n := batch * benchBulk; n < min((batch+1)*benchBulk, int64(count)); n++ {
			sessions = append(sessions, session(n))
		}
		results, err := host.EndSessions(b.Context(), sessions)
		if refused := slices.IndexFunc(results, func(r api.Result[api.SessionEnded]) bool { return r.Error != nil }); refused >= 0 {
			return results[refused].Error
		}
		return err
	})
}

func (l *traffic) endInBulk() { endInBulk(l.b, l.host, l.b.N, benchSession) }

// work runs the workers beside produce, until every claim's ack is confirmed.
func (l *traffic) work(produce func(), handle func(*sdk.Job)) {
	ctx, stop := context.WithCancel(l.b.Context())
	defer stop()
	var processed atomic.Int64
	options := sdk.WorkOptions{Concurrency: benchSlots, OnDone: func(report sdk.Report) {
		if report.State != api.StateProcessed {
			l.b.Errorf("a claim ended %s: %v", report.State, report.Err)
			stop()
		} else if processed.Add(1) == int64(l.b.N*benchConsumers) {
			l.b.StopTimer()
			stop()
		}
	}}
	var workers errgroup.Group
	l.b.ResetTimer()
	for _, worker := range l.workers {
		workers.Go(func() error {
			return worker.Work(ctx, options, func(_ context.Context, job *sdk.Job) error {
				for range job.ReadTranscript(ctx) {
				}
				if handle(job); len(job.Entries) < 4096 {
					return fmt.Errorf("the transcript came with %d bytes", len(job.Entries))
				}
				return nil
			})
		})
	}
	produce()
	check(l.b, workers.Wait())
}

func (l *traffic) throughput(produce func()) {
	l.work(produce, func(*sdk.Job) {})
	l.b.ReportMetric(float64(l.b.N*benchConsumers)/l.b.Elapsed().Seconds(), "claims/s")
}

// BenchmarkClaims times sessions from the first end to the last confirmed ack.
func BenchmarkClaims(b *testing.B) {
	for _, scenario := range []struct {
		name string
		run  func(*traffic)
	}{
		{"online", func(l *traffic) { l.throughput(l.endEach) }},
		{"bulk", func(l *traffic) { l.throughput(l.endInBulk) }},
		{"drain", func(l *traffic) { l.endInBulk(); l.throughput(func() {}) }},
	} {
		b.Run(scenario.name, func(b *testing.B) {
			g := startGateway(b)
			scenario.run(newTraffic(b, g))
			b.ReportMetric(g.peakMB(), "gateway-MB")
			b.ReportMetric(float64(g.cpuTime().Microseconds())/float64(b.N*benchConsumers), "gateway-cpu-µs/claim")
			g.terminate()
		})
	}
}

// BenchmarkLatency times from the call that ends a session to each handler, at 100 sessions a second.
func BenchmarkLatency(b *testing.B) {
	l := newTraffic(b, startGateway(b))
	var (
		mu        sync.Mutex
		sent      = map[string]time.Time{}
		latencies []time.Duration
	)
	l.work(func() {
		tick := time.Tick(10 * time.Millisecond)
		spread(b, 8, b.N, func(n int64) error {
			s := benchSession(n)
			<-tick
			mu.Lock()
			sent[s.SessionID] = time.Now()
			mu.Unlock()
			_, err := l.host.EndSession(b.Context(), s)
			return err
		})
	}, func(job *sdk.Job) {
		mu.Lock()
		defer mu.Unlock()
		latencies = append(latencies, time.Since(sent[job.SessionID]))
	})
	slices.Sort(latencies)
	b.ReportMetric(milliseconds(latencies[len(latencies)/2]), "p50-ms")
	b.ReportMetric(milliseconds(latencies[len(latencies)*99/100]), "p99-ms")
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// peakMB is the most memory that a running process has had resident, in millions of bytes.
func (p *process) peakMB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	check(p.t, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	check(p.t, err)
	return kibibytes * 1024 / 1e6
}

// cpuTime is the processor time that a running process has used, to a hundredth of a second.
func (p *process) cpuTime() (total time.Duration) {
	const userTime, systemTime = 13, 14
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	check(p.t, err)
	for _, field := range strings.Fields(string(stat))[userTime : systemTime+1] {
		ticks, err := strconv.Atoi(field)
		check(p.t, err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}
