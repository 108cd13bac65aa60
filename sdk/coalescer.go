package sdk

import (
	"bytes"
	"context"
	"net/http"
	"runtime"
	"slices"
	"sync"

	"github.com/postlude-dev/postlude/api"
)

const (
	maxFlights    = 4         // so that travelling, checking and syncing overlap
	maxBatchBytes = 2 << 20   // keeps a batch quick, far below what a body may hold
	largeCall     = 256 << 10 // gains nothing from company, and would delay it
)

// coalescer sends concurrent calls together through a batch route. No timer
// gathers them: calls wait only while maxFlights requests are under way.
type coalescer[Answer any] struct {
	client      *Client
	path        string
	contentType string // api.JSONLines or api.Packed

	mu      sync.Mutex
	queue   []*batch[Answer] // not yet sent; calls join the last
	flights int
}

// batch is calls that travel in one request.
type batch[Answer any] struct {
	calls   [][]byte // nil where the caller left before the batch did
	bytes   int
	waiting int
	abandon context.CancelFunc // set once it is sent

	done    chan struct{}
	results []api.Result[Answer]
	err     error
}

func newCoalescer[Answer any](c *Client, path, contentType string) *coalescer[Answer] {
	return &coalescer[Answer]{client: c, path: path, contentType: contentType}
}

// do makes one call, encoded as an item of the batch. Each caller
// retries for itself, so calls that are repeatable may travel with others.
func (q *coalescer[Answer]) do(ctx context.Context, encoded []byte, repeatable bool) (answer Answer, err error) {
	if len(encoded) > api.MaxBodyBytes {
		// The gateway might hang up on it, which would look like a reason to retry.
		return answer, api.Errorf(api.CodeTooLarge, "the call has %d bytes as JSON: a request holds at most %d", len(encoded), api.MaxBodyBytes)
	}
	alone := len(encoded) > largeCall
	err = q.client.retry(ctx, repeatable, func(gateway int) error {
		var (
			result api.Result[Answer]
			err    error
		)
		if !alone {
			result, err = q.share(ctx, encoded)
			alone = spoiled(err)
		}
		if alone {
			var results []api.Result[Answer]
			if results, err = q.send(ctx, gateway, [][]byte{encoded}); err == nil {
				result = results[0]
			}
		}
		if answer = result.Answer; result.Error != nil {
			return result.Error
		}
		return err
	})
	return answer, err
}

// spoiled reports whether a batch was refused whole for what may be one call's fault.
func spoiled(err error) bool {
	if err == nil {
		return false
	}
	code := api.CodeOf(err)
	return code == api.CodeInvalidInput || code == api.CodeTooLarge
}

// share sends a call with the next batch. The error is that of the batch as a whole.
func (q *coalescer[Answer]) share(ctx context.Context, encoded []byte) (result api.Result[Answer], err error) {
	b, place := q.join(encoded)
	select {
	case <-ctx.Done():
		q.leave(b, place)
		return result, ctx.Err()
	case <-b.done:
		if b.err != nil {
			return result, b.err
		}
		return b.results[place], nil
	}
}

func (q *coalescer[Answer]) join(encoded []byte) (b *batch[Answer], place int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queue) == 0 || !q.queue[len(q.queue)-1].fits(encoded) {
		q.queue = append(q.queue, &batch[Answer]{done: make(chan struct{})})
		if q.flights < maxFlights {
			q.flights++
			go q.fly()
		}
	}
	b = q.queue[len(q.queue)-1]
	b.add(encoded)
	b.waiting++
	return b, len(b.calls) - 1
}

func (b *batch[Answer]) fits(encoded []byte) bool {
	return len(b.calls) < api.MaxBatch && b.bytes+len(encoded) <= maxBatchBytes
}

func (b *batch[Answer]) add(encoded []byte) {
	b.calls = append(b.calls, encoded)
	b.bytes += len(encoded)
}

// leave withdraws a call that has not been sent, and hangs up when nobody is left to hear the answer.
func (q *coalescer[Answer]) leave(b *batch[Answer], place int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b.waiting--
	if b.abandon == nil {
		b.calls[place] = nil
	} else if b.waiting == 0 {
		b.abandon()
	}
}

// fly sends batches until none is queued.
func (q *coalescer[Answer]) fly() {
	for {
		runtime.Gosched() // callers that are already runnable join first
		q.mu.Lock()
		if len(q.queue) == 0 {
			q.flights--
			q.mu.Unlock()
			return
		}
		b := q.queue[0]
		q.queue = slices.Delete(q.queue, 0, 1)
		ctx, abandon := context.WithCancel(context.Background())
		b.abandon = abandon
		q.mu.Unlock()

		b.results, b.err = q.send(ctx, q.client.current(), b.calls)
		abandon()
		close(b.done)
	}
}

// send posts calls once, leaving out those that are nil, and returns each one's result in its place.
func (q *coalescer[Answer]) send(ctx context.Context, gateway int, calls [][]byte) ([]api.Result[Answer], error) {
	body, sent := q.body(calls)
	if sent == 0 {
		return make([]api.Result[Answer], len(calls)), nil
	}
	answer, err := exchange[api.BatchResults[Answer]](ctx, q.client, gateway, request{method: http.MethodPost, path: q.path, body: body, contentType: q.contentType})
	if err != nil {
		return nil, err
	}
	results := answer.Results
	if len(results) != sent {
		return nil, api.Errorf(api.CodeInternal, "%s answered %d calls with %d results", q.path, sent, len(results))
	}
	if slices.ContainsFunc(results, func(r api.Result[Answer]) bool { return r.Error != nil && transient(r.Error) }) {
		q.client.passOver(gateway)
	}
	for place, encoded := range calls {
		if encoded == nil {
			results = slices.Insert(results, place, api.Result[Answer]{})
		}
	}
	return results, nil
}

// body joins the calls. Packed ones say where they end, and the others get a line each.
func (q *coalescer[Answer]) body(calls [][]byte) (body []byte, count int) {
	for _, encoded := range calls {
		if encoded != nil {
			count++
		}
	}
	if q.contentType == api.Packed {
		return bytes.Join(calls, nil), count
	}
	return bytes.Join(calls, []byte{'\n'}), count
}
