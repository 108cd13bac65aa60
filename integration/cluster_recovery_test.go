//go:build linux || darwin

package integration

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func BenchmarkRecovery(b *testing.B) {
	for _, way := range []struct {
		name   string
		signal syscall.Signal
	}{{"kill", syscall.SIGKILL}, {"graceful", syscall.SIGTERM}} {
		for _, victim := range []struct {
			name   string
			choose func(*cluster) *member
		}{{"writer", (*cluster).writer}, {"leader", (*cluster).leader}} {
			b.Run(way.name+"/"+victim.name, func(b *testing.B) {
				c := startCluster(b)
				p := c.install("p")
				var total, worst time.Duration
				for b.Loop() {
					c.awaitWhole()
					m := victim.choose(c)
					outage := longestGap(p, func() {
						m.signal(way.signal)
						m.wait()
					})
					total, worst = total+outage, max(worst, outage)
					m.restart()
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(total.Seconds()/float64(b.N), "mean-s")
				b.ReportMetric(worst.Seconds(), "worst-s")
			})
		}
	}
}

// longestGap is the longest that a session takes from its end to its ack, during a fault and just after.
func longestGap(p *plugin, fault func()) (longest time.Duration) {
	var (
		over    atomic.Bool
		faulter sync.WaitGroup
	)
	defer faulter.Wait()
	faulter.Go(func() {
		fault()
		over.Store(true)
	})
	for after := 0; after < 20; {
		if over.Load() {
			after++
		}
		began := time.Now()
		p.gateway.end(rand.Text(), "text")
		p.finish(p.claim())
		longest = max(longest, time.Since(began))
	}
	return longest
}
