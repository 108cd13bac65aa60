//go:build linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/prose"
	"github.com/postlude-dev/postlude/sdk"
)

// The load of the throughput benchmarks.
const (
	benchProducers = 64
	benchConsumers = 4
	benchSlots     = 1000
	benchBulk      = 250
)

var corpus = sync.OnceValue(func() string { return prose.Make(16 << 20) })

func someProse(size int) string { return corpus()[rand.IntN(len(corpus())-size):][:size] }

// benchSession has 4 KiB of text in four entries.
func benchSession(n int64) api.Session {
	return session("session-"+strconv.FormatInt(n, 10), someProse(1024), someProse(1024), someProse(1024), someProse(1024))
}

// installConsumers returns a client for each of the load's consumers.
func installConsumers(g *gateway) (workers []*sdk.Client) {
	for i := range benchConsumers {
		workers = append(workers, g.install(fmt.Sprint("plugin-", i)).Client)
	}
	return workers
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

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// peakMB is the most memory that a running process has had resident, in millions of bytes.
func (p *process) peakMB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	check(p.t, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	check(p.t, err)
	return kibibytes * 1024 / 1e6
}

// cpuTime is the processor time that a running process has used.
func (p *process) cpuTime() time.Duration {
	var used unix.Timespec
	check(p.t, unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &used)) // as clock_getcpuclockid(3) names it
	return time.Duration(used.Nano())
}
