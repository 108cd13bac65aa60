package sdk_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/sdk"
)

// BenchmarkWork ends sessions of 4 KiB from 64 producers, and works each for 4
// consumers, with the gateway in the same process.
func BenchmarkWork(b *testing.B) {
	const producers, consumers = 64, 4
	gw := gatewaytest.Start(b)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var (
		running      sync.WaitGroup
		sent, worked atomic.Int64
	)
	options := sdk.WorkOptions{Concurrency: 256, OnDone: func(sdk.Report) {
		if worked.Add(1) == int64(b.N*consumers) {
			b.StopTimer()
			stop()
		}
	}}
	for i := range consumers {
		plugin := gw.Install(fmt.Sprintf(`{id: "p%d", sessionConsumers: [{effectKind: "e"}]}`, i))
		running.Go(func() { same(b, "error", plugin.Work(ctx, options, succeed), nil) })
	}
	text := strings.Repeat("Where is my parcel? It was due. ", 32)
	b.ReportAllocs()
	b.ResetTimer()
	for range producers {
		running.Go(func() {
			for n := sent.Add(1); n <= int64(b.N); n = sent.Add(1) {
				if _, err := gw.Admin.EndSession(b.Context(), chat(fmt.Sprint(n), text, text, text, text)); err != nil {
					b.Error(err)
					stop()
					return
				}
			}
		})
	}
	running.Wait()
	b.ReportMetric(float64(worked.Load())/b.Elapsed().Seconds(), "claims/s")
}
