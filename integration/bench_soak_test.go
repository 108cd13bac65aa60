//go:build linux

package integration

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

var (
	soakTime = flag.Duration("soak.time", 30*time.Minute, "how long BenchmarkSoak runs")
	soakRate = flag.Int("soak.rate", 1000, "the sessions that BenchmarkSoak ends each second")
)

// vitals are a gateway's figures over some time.
type vitals [5]float64

// vitalKinds say how far each figure's last third may be from its middle third, as their ratio.
var vitalKinds = [len(vitals{})]struct {
	unit        string
	least, most float64
}{
	{"claims/s", 0.9, 1.1},
	{"gateway-cpu-µs/claim", 0, 1.3},
	{"resident-MB", 0, 1.15},
	{"broker-MB", 0, math.Inf(1)}, // the disk is judged by its growth
	{"pebble-MB", 0, math.Inf(1)},
}

// mostBytesKept is what a pruned session may go on costing. Its record and hashes
// stay for good, with their copies in the snapshots, but its 4 KiB of text must go.
const mostBytesKept = 2048

// BenchmarkSoak holds a steady load with pruning on, and fails unless
// throughput and memory stay level, and pruning frees the disk. Run it with -benchtime 1x.
func BenchmarkSoak(b *testing.B) {
	g := startGateway(b)
	g.configure(fmt.Sprintf(`{"retention": {"pruneAfterMs": %d}}`, (*soakTime / 30).Milliseconds()))
	host, workers := g.client(g.token(api.TokenRequest{Role: api.TokenHost})), installConsumers(g)

	ctx, stop := context.WithCancel(b.Context())
	load, ctx := errgroup.WithContext(ctx)
	var processed atomic.Int64
	load.Go(func() error { return endSteadily(ctx, host, *soakRate) })
	for _, worker := range workers {
		load.Go(func() error { return workAndRemember(ctx, worker, &processed) })
	}
	var minutes []vitals
	for ctx.Err() == nil && len(minutes) < int(soakTime.Minutes()) {
		minutes = append(minutes, g.watchMinute(&processed))
		fmt.Printf("minute %2d: %v\n", len(minutes), minutes[len(minutes)-1])
	}
	stop()
	check(b, load.Wait())

	third := len(minutes) / 3
	middle, last := meanVitals(minutes[third:2*third]), meanVitals(minutes[2*third:])
	for i, kind := range vitalKinds {
		b.ReportMetric(last[i], kind.unit)
		if ratio := last[i] / middle[i]; !(kind.least <= ratio && ratio <= kind.most) {
			b.Errorf("%s went from %.0f in the middle third to %.0f in the last", kind.unit, middle[i], last[i])
		}
	}
	kept := (last[3] + last[4] - middle[3] - middle[4]) * 1e6 / float64(third*60**soakRate)
	if b.ReportMetric(kept, "disk-B/pruned-session"); kept > mostBytesKept {
		b.Errorf("the disk grew by %.0f bytes for each session", kept)
	}
}

// endSteadily ends sessions on 1,000 lanes until ctx ends.
func endSteadily(ctx context.Context, host *sdk.Client, perSecond int) error {
	var calls errgroup.Group
	calls.SetLimit(perSecond)
	for n, began := int64(0), time.Now(); ctx.Err() == nil; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / time.Duration(perSecond))))
		calls.Go(func() error {
			_, err := host.EndSession(context.WithoutCancel(ctx), sessionOnLane(n, 1000))
			return err
		})
	}
	return calls.Wait()
}

// workAndRemember writes to a bounded store with every fourth ack.
func workAndRemember(ctx context.Context, worker *sdk.Client, processed *atomic.Int64) error {
	notes, err := sdk.OpenKeyed[string](worker, api.KeyedOptions{Namespace: "notes", MaxEntries: new(int64(5000))})
	if err != nil {
		return err
	}
	var handled atomic.Int64
	return worker.Work(ctx, sdk.WorkOptions{Concurrency: benchSlots, OnDone: func(report sdk.Report) {
		if report.State == api.StateProcessed {
			processed.Add(1)
		}
	}}, func(_ context.Context, job *sdk.Job) error {
		if handled.Add(1)%4 != 0 {
			return nil
		}
		return notes.OnAck(job).Register(job.SessionID, someProse(200))
	})
}

// watchMinute looks at memory and disk often, since snapshots and compactions make them swing.
func (g *gateway) watchMinute(processed *atomic.Int64) vitals {
	began, claimsBefore, cpuBefore := time.Now(), processed.Load(), g.cpuTime()
	var looks []vitals
	for time.Since(began) < time.Minute {
		time.Sleep(2 * time.Second)
		looks = append(looks, vitals{2: g.residentMB(), folderMB(filepath.Join(g.dir, "broker")), folderMB(filepath.Join(g.dir, "pebble"))})
	}
	minute, claims := meanVitals(looks), float64(processed.Load()-claimsBefore)
	minute[0], minute[1] = claims/time.Since(began).Seconds(), float64((g.cpuTime()-cpuBefore).Microseconds())/claims
	return minute
}

func meanVitals(all []vitals) (mean vitals) {
	for _, one := range all {
		for i := range one {
			mean[i] += one[i] / float64(len(all))
		}
	}
	return mean
}

func (v vitals) String() (text string) {
	for i, kind := range vitalKinds {
		text += fmt.Sprintf("%7.0f %s", v[i], kind.unit)
	}
	return text
}

func (p *process) residentMB() float64 {
	sizes, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	check(p.t, err)
	pages, err := strconv.Atoi(strings.Fields(string(sizes))[1])
	check(p.t, err)
	return float64(pages*os.Getpagesize()) / 1e6
}

// folderMB passes over files that go while it counts.
func folderMB(dir string) (total float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil {
			total += float64(info.Size()) / 1e6
		}
		return nil
	})
	return total
}

func sessionOnLane(n, lanes int64) api.Session {
	s := benchSession(n)
	s.LaneID = laneOf(n, lanes)
	return s
}
