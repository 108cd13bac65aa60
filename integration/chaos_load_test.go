//go:build linux

package integration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	random "math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/sdk"
)

const (
	chaosLease = 2 * time.Second
	chaosLane  = "work"
	totalKey   = "total"
	// callsPerEra is how many calls share a few keys. The cost of checking a key grows fast with its history.
	callsPerEra = 300
)

var registersOptions = api.KeyedOptions{Namespace: "registers", Retention: api.Retained}

// witness is the load on a cluster, and all that it was told.
//
// Each caller keeps to one node and makes each call once, so that a node that
// is cut off or deposed is asked too, and no retry hides a loss.
type witness struct {
	plugin *plugin
	clock  atomic.Int64
	era    atomic.Int64
	acks   atomic.Int64

	mu        sync.Mutex
	confirmed []string         // ids of sessions
	settled   map[string]int64 // by session: when its ack was confirmed
	history   []porcupine.Operation
	findings  map[string][]string // by the promise that was broken
}

// watch puts a cluster under load until stop is called.
func watch(c *cluster, seed uint64) (w *witness, stop func()) {
	c.configure(fmt.Sprintf(`{"claims": {"leaseMs": %d, "maxAttempts": 100, "retryBaseMs": 1, "sweepCadenceMs": 200}}`, chaosLease.Milliseconds()))
	manifest := fmt.Sprintf(`{id: "p", sessionConsumers: [{effectKind: "work", consumeLanes: [%q]}]}`, chaosLane)
	w = &witness{plugin: c.installManifest(manifest), settled: map[string]int64{}, findings: map[string][]string{}}

	ctx, cancel := context.WithCancel(c.t.Context())
	var (
		callers sync.WaitGroup
		streams uint64
	)
	repeat := func(every time.Duration, client *sdk.Client, call func(context.Context, *sdk.Client, *random.Rand)) {
		streams++
		dice, client := random.New(random.NewPCG(seed, streams)), client.WithRetryBudget(0)
		callers.Go(func() {
			for pause.For(ctx, time.Duration(dice.Int64N(int64(2*every)))) {
				call(ctx, client, dice)
			}
		})
	}
	for _, m := range c.nodes {
		repeat(100*time.Millisecond, m.admin, w.produce)
		for range 2 {
			repeat(50*time.Millisecond, m.client(w.plugin.token), w.work)
			repeat(100*time.Millisecond, m.client(w.plugin.token), w.stateCaller())
		}
	}
	repeat(30*time.Second, c.admin, purge)
	stop = func() {
		cancel()
		callers.Wait()
	}
	c.t.Cleanup(stop)
	return w, stop
}

// chaosText follows from the id. Some are too large to ride in the journal.
func chaosText(sessionID string) string {
	if strings.HasPrefix(sessionID, "large-") {
		return strings.Repeat(sessionID, 20_000)
	}
	return "about " + sessionID
}

func (w *witness) produce(ctx context.Context, host *sdk.Client, dice *random.Rand) {
	id := rand.Text()
	if dice.IntN(50) == 0 {
		id = "large-" + id
	}
	s := session(id, chaosText(id))
	s.LaneID = new(chaosLane)
	if _, err := host.EndSession(ctx, s); w.succeeded(err) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.confirmed = append(w.confirmed, id)
	}
}

// purge makes the writer take snapshots and trim the journal, so that nodes must catch up from them.
func purge(ctx context.Context, admin *sdk.Client, _ *random.Rand) {
	id := rand.Text()
	if _, err := admin.EndSession(ctx, session(id, "text")); err == nil {
		_, _ = admin.PurgeSession(ctx, id) // it is only a disturbance
	}
}

func (w *witness) work(ctx context.Context, worker *sdk.Client, dice *random.Rand) {
	asked := w.clock.Add(1)
	claims, err := worker.Claim(ctx, api.ClaimRequest{WaitMs: 1000, Limit: 8})
	if !w.succeeded(err) {
		return
	}
	if dice.IntN(100) == 0 {
		pause.For(ctx, chaosLease*3/2) // to ack under a lease that another may hold by then
	}
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for _, claim := range claims {
		jobs.Go(func() { w.handle(ctx, worker, claim, asked) })
	}
}

func (w *witness) handle(ctx context.Context, worker *sdk.Client, claim api.Claim, asked int64) {
	id := claim.SessionID
	w.mu.Lock()
	settledAt, settled := w.settled[id]
	w.mu.Unlock()
	if settled && settledAt < asked {
		w.report(ackUndone, "%s was leased after its ack", id)
	}
	for entry, err := range worker.ClaimEntries(ctx, claim.ClaimID, api.TranscriptQuery{}) {
		if err != nil {
			return
		} else if entry.Text != chaosText(id) {
			w.report(sessionLost, "%s came with other text", id)
		}
	}
	count := func(key string) api.Write {
		return api.Write{Store: totalsOptions, Op: api.OpAdd, Key: key, Value: []byte("1")}
	}
	_, err := worker.Ack(ctx, claim.ClaimID, api.Ack{Kind: api.AckProcessed, Writes: []api.Write{count(totalKey), count(id)}})
	if err != nil {
		return
	}
	w.acks.Add(1)
	w.mu.Lock()
	_, settled = w.settled[id]
	w.settled[id] = w.clock.Add(1)
	w.mu.Unlock()
	if settled {
		w.report(settledTwice, "two acks of %s were confirmed", id)
	}
}

func (w *witness) stateCaller() func(context.Context, *sdk.Client, *random.Rand) {
	seen := map[string]sdk.Observation[int]{}
	return func(ctx context.Context, client *sdk.Client, dice *random.Rand) {
		registers, err := sdk.OpenKeyed[int](client, registersOptions)
		if !w.succeeded(err) {
			return
		}
		began := w.clock.Add(1)
		op := chooseOp(dice, fmt.Sprint(w.era.Load()/callsPerEra, "-", dice.IntN(3)), int(began), seen)
		result, err := op.call(ctx, registers, seen)
		ended := w.clock.Add(1)
		switch {
		case w.succeeded(err):
			w.era.Add(1)
		case api.CodeOf(err) == api.CodeUnavailable, op.method == "lookup", op.method == "observe":
			return // it must have had no effect
		default:
			result, ended = keyedResult{unknown: true}, math.MaxInt64
			w.era.Add(callsPerEra / 15)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.history = append(w.history, porcupine.Operation{Input: op, Output: result, Call: began, Return: ended})
	}
}

// succeeded also reports a failure that a fault does not excuse.
func (w *witness) succeeded(err error) bool {
	if code := api.CodeOf(err); err != nil && code != api.CodeUnavailable && code != api.CodeOutcomeUnknown && !errors.Is(err, context.Canceled) {
		w.report(wrongError, "%v", err)
	}
	return err == nil
}

func (w *witness) report(promise, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.findings[promise] = append(w.findings[promise], fmt.Sprintf(format, args...))
}
