//go:build linux

package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

const overloadTime = 10 * time.Second

// BenchmarkOverload has thousands of plain HTTP producers end sessions without
// a pause, and checks that each one that was confirmed is there.
func BenchmarkOverload(b *testing.B) {
	for _, load := range []struct{ producers, kilobytes, workers int }{{5000, 4, 0}, {5000, 4, 64}, {2000, 4000, 0}, {2000, 4000, 64}} {
		b.Run(fmt.Sprintf("producers=%d/KB=%d/workers=%d", load.producers, load.kilobytes, load.workers), func(b *testing.B) {
			m := startMeter(b, 1)
			p := m.install("slow")
			stopWork := workSlowly(p, load.workers)
			confirmed, answers, slowest := m.flood(load.producers, encodedEntries(b, load.kilobytes))
			stopWork()

			b.ReportMetric(float64(len(confirmed))/b.Elapsed().Seconds(), "sessions/s")
			b.ReportMetric(slowest.Seconds(), "slowest-answer-s")
			b.ReportMetric(float64(p.status().Processed), "processed")
			b.ReportMetric(m.peakMB(), "gateway-MB")
			for answer, count := range answers {
				b.ReportMetric(float64(count), answer)
			}
			for ids := range slices.Chunk(confirmed, 10_000) {
				pins, err := m.admin.Pins(b.Context(), ids)
				if check(b, err); len(pins.Unknown) > 0 {
					b.Fatalf("%d confirmed sessions are gone, such as %s", len(pins.Unknown), pins.Unknown[0])
				}
			}
		})
	}
}

// workSlowly takes a tenth of a second over each claim.
func workSlowly(p *plugin, slots int) (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var working sync.WaitGroup
	var err error
	if slots > 0 {
		working.Go(func() {
			err = p.Work(ctx, sdk.WorkOptions{Concurrency: slots}, func(context.Context, *sdk.Job) error {
				time.Sleep(100 * time.Millisecond)
				return nil
			})
		})
	}
	return func() {
		cancel()
		working.Wait()
		check(p.t, err)
	}
}

// flood counts the answers by status. A refusal may cut off a body that is still being sent.
func (m *meter) flood(producers int, entries string) (confirmed []string, answers map[string]int, slowest time.Duration) {
	var mu sync.Mutex
	answers = map[string]int{}
	m.b.ResetTimer()
	defer m.b.StopTimer()
	until := time.Now().Add(overloadTime)
	spread(m.b, producers, producers, func(producer int64) error {
		for n := 0; time.Now().Before(until); n++ {
			id, began := fmt.Sprint(producer, "-", n), time.Now()
			err := m.endOverHTTP(id, entries)
			mu.Lock()
			slowest = max(slowest, time.Since(began))
			if problem, refused := errors.AsType[*api.Error](err); refused {
				answers[fmt.Sprint("status-", problem.Status)]++
			} else if err != nil {
				answers["cut-off"]++
			} else {
				answers["status-200"]++
				confirmed = append(confirmed, id)
			}
			mu.Unlock()
		}
		return nil
	})
	return confirmed, answers, slowest
}
