package sdk

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/postlude-dev/postlude/api"
)

// confirm acks the runs that are simply processed, many at a time, so that no
// goroutine waits on each. One that this does not settle is acked by itself.
func (w *worker) confirm() {
	for first := range w.processed {
		runtime.Gosched() // handlers that are about to return join first
		runs := gather(first, w.processed)
		calls := make([][]byte, len(runs))
		for i, r := range runs {
			calls[i] = processedAck(r.job.ClaimID)
		}
		results, err := w.client.acks.send(w.acking, w.client.current(), calls)
		fanOut(&w.runners, len(runs), func(i int) {
			if v := judge(&runs[i].job, nil, nil); err == nil && results[i].Error == nil {
				runs[i].finish(v, results[i].Answer)
			} else {
				runs[i].settle(v)
			}
		})
	}
}

// gather returns a batch's worth of what is waiting.
func gather(first *run, waiting <-chan *run) []*run {
	runs := []*run{first}
	for len(runs) < api.MaxBatch {
		select {
		case r, open := <-waiting:
			if open {
				runs = append(runs, r)
				continue
			}
		default:
		}
		break
	}
	return runs
}

// fanOut makes count calls concurrently. A goroutine whose call was quick
// takes the next, and a spare one always stands by in case it is not.
func fanOut(goroutines *sync.WaitGroup, count int, call func(i int)) {
	var (
		taken atomic.Int64
		spare atomic.Bool
		serve func()
	)
	serve = func() {
		spare.Store(false)
		for n := int(taken.Add(1)); n <= count; n = int(taken.Add(1)) {
			if n < count && !spare.Swap(true) {
				goroutines.Go(serve)
			}
			call(n - 1)
		}
	}
	if count > 0 {
		goroutines.Go(serve)
	}
}
