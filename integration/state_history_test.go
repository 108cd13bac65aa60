//go:build linux || darwin

package integration

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// keyedOp is a call on one key. Every value is written once, and 0 stands for absent.
type keyedOp struct {
	method, key     string
	value, expected int
	comparison      string
}

func chooseOp(dice *rand.Rand, key string, value int, seen map[string]sdk.Observation[int]) keyedOp {
	methods := []string{"lookup", "observe", "compareAndApply", "consume", "register", "registerIfAbsent", "delete", "deleteIfEqual"}
	op := keyedOp{method: methods[dice.IntN(len(methods))], key: key, value: value, expected: seen[key].Value, comparison: seen[key].Comparison}
	if op.method == "compareAndApply" && op.comparison == "" {
		op.method = "observe"
	}
	return op
}

// keyedResult is a call's answer, or that it never came.
type keyedResult struct {
	value         int
	done, unknown bool
}

// expect is what a store that makes one call at a time would do.
func (op keyedOp) expect(old int) (next int, result keyedResult) {
	switch {
	case op.method == "lookup", op.method == "observe":
		return old, keyedResult{value: old}
	case op.method == "consume":
		return 0, keyedResult{value: old}
	case op.method == "register":
		return op.value, keyedResult{}
	case op.method == "delete" && old != 0, op.method == "deleteIfEqual" && old != 0 && old == op.expected:
		return 0, keyedResult{done: true}
	case op.method == "registerIfAbsent" && old == 0, op.method == "compareAndApply" && old == op.expected:
		return op.value, keyedResult{done: true}
	}
	return old, keyedResult{}
}

func (op keyedOp) call(ctx context.Context, s *sdk.Keyed[int], seen map[string]sdk.Observation[int]) (r keyedResult, err error) {
	switch op.method {
	case "lookup":
		r.value, _, err = s.Lookup(ctx, op.key)
	case "observe":
		seen[op.key], err = s.Observe(ctx, op.key)
		r.value = seen[op.key].Value
	case "consume":
		r.value, _, err = s.Consume(ctx, op.key)
	case "register":
		err = s.Register(ctx, op.key, op.value)
	case "registerIfAbsent":
		r.done, err = s.RegisterIfAbsent(ctx, op.key, op.value)
	case "delete":
		r.done, err = s.Delete(ctx, op.key)
	case "deleteIfEqual":
		r.done, err = s.DeleteIfEqual(ctx, op.key, op.expected)
	case "compareAndApply":
		var compared sdk.Compared[int]
		compared, err = s.CompareAndApply(ctx, op.key, op.comparison, sdk.Intent[int]{Set: &op.value})
		r.done = compared.Status == api.Applied
	}
	return r, err
}

var keyedModel = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, input, output any) (bool, any) {
		next, want := input.(keyedOp).expect(state.(int))
		return output.(keyedResult).unknown || output == want, next
	},
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(keyedOp).key
			byKey[key] = append(byKey[key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
}

func TestKeyedHistoriesAreLinearizableAcrossAKill(t *testing.T) {
	t.Parallel()
	const callers, calls = 8, 400
	g := startGateway(t)
	p := g.install("p")
	clients := []*sdk.Client{p.Client, g.client(p.token), g.client(p.token)} // so that calls both share batches and race them

	var (
		clock     atomic.Int64
		running   sync.WaitGroup
		histories [callers][]porcupine.Operation
		restarted atomic.Bool
	)
	for caller := range callers {
		store, err := sdk.OpenKeyed[int](clients[caller%len(clients)], totalsOptions)
		check(t, err)
		running.Go(func() {
			random, seen := rand.New(rand.NewPCG(uint64(caller), 0)), map[string]sdk.Observation[int]{}
			for after := 0; after < calls/2 && t.Context().Err() == nil; {
				if restarted.Load() {
					after++
				}
				began := clock.Add(1)
				op := chooseOp(random, fmt.Sprint(random.IntN(4)), int(began), seen)
				result, err := op.call(t.Context(), store, seen)
				ended := clock.Add(1)
				if api.CodeOf(err) == api.CodeOutcomeUnknown {
					result, ended = keyedResult{unknown: true}, math.MaxInt64
				} else if err != nil {
					t.Error(err)
					return
				}
				histories[caller] = append(histories[caller], porcupine.Operation{ClientId: caller, Input: op, Output: result, Call: began, Return: ended})
			}
		})
	}
	t.Cleanup(running.Wait)
	eventually(t, "half of the calls are made", func() bool { return clock.Load() > callers*calls })
	g.kill()
	g.restart()
	restarted.Store(true)
	running.Wait()

	history := slices.Concat(histories[:]...)
	if verdict := porcupine.CheckOperationsTimeout(keyedModel, history, patience); verdict != porcupine.Ok {
		t.Errorf("the history of %d calls is %s", len(history), verdict)
	}
}
