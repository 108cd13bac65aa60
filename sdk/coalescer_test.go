package sdk

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// echo is a batch route that answers each call with itself. It holds batches
// that start with "hold" until it is opened, refuses the call "bad", and
// refuses whole any batch with the call "poison".
type echo struct {
	*coalescer[string]
	open func()

	seen    sync.Mutex
	batches [][]string
}

// newJammedEcho returns an echo whose flights are all held, so that calls queue.
func newJammedEcho(t *testing.T) *echo {
	gate, holding := make(chan struct{}), make(chan struct{})
	e := &echo{open: sync.OnceFunc(func() { close(gate) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var in api.Batch[string]
		for call, err := range lines[string](req.Context(), func() (io.ReadCloser, error) { return req.Body, nil }) {
			if in.Calls = append(in.Calls, call); err != nil {
				t.Error(err)
			}
		}
		if in.Calls[0] == "hold" {
			holding <- struct{}{}
			<-gate
		} else {
			e.seen.Lock()
			e.batches = append(e.batches, in.Calls)
			e.seen.Unlock()
		}
		answerEcho(w, in.Calls)
	}))
	client, _ := New(server.URL, "")
	e.coalescer = newCoalescer[string](client, "/", api.JSONLines)
	var holders sync.WaitGroup
	t.Cleanup(func() { e.open(); holders.Wait(); client.Close(); server.Close() })
	for range maxFlights {
		holders.Go(func() { _, _ = e.say(context.Background(), "hold") })
		<-holding
	}
	return e
}

func answerEcho(w http.ResponseWriter, calls []string) {
	if slices.Contains(calls, "poison") {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"code": "INVALID_INPUT"}`)
		return
	}
	var out api.BatchResults[string]
	for _, call := range calls {
		result := api.Result[string]{Answer: call}
		if call == "bad" {
			result = api.Result[string]{Error: api.Invalidf("bad")}
		}
		out.Results = append(out.Results, result)
	}
	_ = json.MarshalWrite(w, out)
}

func (e *echo) say(ctx context.Context, text string) (string, error) {
	return e.do(ctx, []byte(`"`+text+`"`), false)
}

// queueUp makes the calls, checking each one's answer, and returns once all wait in the queue.
func (e *echo) queueUp(t *testing.T, callers *sync.WaitGroup, texts ...string) {
	want := e.queued() + len(texts)
	for _, text := range texts {
		callers.Go(func() {
			answer, err := e.say(t.Context(), text)
			if faulty := text == "bad" || text == "poison"; faulty != (err != nil) || !faulty && answer != text {
				t.Errorf("%.20q was answered with %.20q, %v", text, answer, err)
			}
		})
	}
	e.awaitQueued(t, want)
}

func (e *echo) awaitQueued(t *testing.T, want int) {
	for deadline := time.Now().Add(30 * time.Second); e.queued() < want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d calls are queued, want %d", e.queued(), want)
		}
	}
}

func (e *echo) queued() (calls int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, b := range e.queue {
		calls += len(b.calls)
	}
	return calls
}

func TestWaitingCallsShareBoundedBatches(t *testing.T) {
	var many []string
	for i := range api.MaxBatch + 1 {
		many = append(many, fmt.Sprint(i))
	}
	for name, test := range map[string]struct {
		calls    []string
		requests int
	}{
		"a bad call fails alone":       {[]string{"a", "bad", "b"}, 1},
		"a refused batch is split":     {[]string{"a", "poison", "b"}, 1 + 3},
		"batches are bounded in count": {many, 2},
		"batches are bounded in bytes": {slices.Repeat([]string{strings.Repeat("x", largeCall-2)}, maxBatchBytes/largeCall+1), 2},
	} {
		t.Run(name, func(t *testing.T) {
			e := newJammedEcho(t)
			var callers sync.WaitGroup
			e.queueUp(t, &callers, test.calls...)
			e.open()
			callers.Wait()
			if len(e.batches) != test.requests {
				t.Errorf("%d requests were made, want %d", len(e.batches), test.requests)
			}
		})
	}
}

func TestACancelledCallIsWithdrawn(t *testing.T) {
	e := newJammedEcho(t)
	var callers, leaver sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	leaver.Go(func() { _, _ = e.say(ctx, "gone") })
	e.awaitQueued(t, 1)
	e.queueUp(t, &callers, "a")
	cancel()
	leaver.Wait()
	e.open()
	callers.Wait()
	if sent := fmt.Sprint(e.batches); sent != "[[a]]" {
		t.Errorf("%s was sent, want [[a]]", sent)
	}
}

func TestLargeCallsPassTheQueue(t *testing.T) {
	e := newJammedEcho(t)
	large := strings.Repeat("x", largeCall)
	if answer, err := e.say(t.Context(), large); answer != large {
		t.Errorf("the answer has %d bytes, with the error %v", len(answer), err)
	}
	if _, err := e.say(t.Context(), strings.Repeat("x", api.MaxBodyBytes)); api.CodeOf(err) != api.CodeTooLarge {
		t.Errorf("got %v, want TOO_LARGE", err)
	}
}
