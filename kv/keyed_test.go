package kv

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

func (r *rig) bounded(limit int) handle {
	return handle{r, api.KindKeyed, fmt.Sprintf(`{"namespace":"n","maxEntries":%d}`, limit)}
}

// fill registers the keys numbered from to to-1, many to a transaction.
func (h handle) fill(from, to int, value string, ttlMs *int64) {
	options := decode[api.KeyedOptions](h.t, h.options)
	for from < to {
		var writes []api.Write
		for ; from < to && len(writes) < 1000; from++ {
			writes = append(writes, api.Write{Store: options, Op: api.OpRegister, Key: fmt.Sprintf("%09d", from), Value: jsontext.Value(value), TTLMs: ttlMs})
		}
		h.check(h.apply(writes...))
	}
}

func (r *rig) apply(writes ...api.Write) error {
	return r.Update(r.t.Context(), func(tx *store.Tx) error { return Apply(tx, r.owner, r.now, writes) })
}

// The model is the rules at their plainest. Sweeps come at random, and must never show.
func TestKeyedStoreAgainstAModel(t *testing.T) {
	const limit = 5
	type item = api.KeyedEntry[int]
	random, s, model := rand.New(rand.NewPCG(1, 2)), newRig(t).bounded(limit), map[string]item{}
	oldestFirst := func() []item {
		return slices.SortedFunc(maps.Values(model), func(a, b item) int { return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.Key, b.Key)) })
	}
	for i := range 600 {
		s.now += random.Int64N(3)
		maps.DeleteFunc(model, func(_ string, e item) bool { return e.ExpiresAt != 0 && e.ExpiresAt <= s.now })
		key := fmt.Sprint(random.IntN(9))
		_, live := model[key]
		delete(model, key)
		if random.IntN(5) == 0 {
			s.want(fmt.Sprint(live), "delete", `"key":%q`, key)
		} else {
			if len(model) == limit {
				delete(model, oldestFirst()[0].Key)
			}
			e, ttl := item{Key: key, Value: i, CreatedAt: s.now}, "null"
			if ms := random.Int64N(20) - 5; ms > 0 {
				e.ExpiresAt, ttl = s.now+ms, fmt.Sprint(ms)
			}
			model[key] = e
			s.do("register", `"key":%q,"value":%d,"ttlMs":%s`, key, i, ttl)
		}
		if random.IntN(10) == 0 {
			s.sweep()
		}
		s.want(fmt.Sprint(len(model)), "count", "")
		if got := decode[[]item](t, s.do("entries", "")); !slices.Equal(got, oldestFirst()) {
			t.Fatalf("step %d: got %v, want %v", i, got, oldestFirst())
		}
	}
	s.do("clear", "")
	if rows := s.rows(); rows != 0 {
		t.Errorf("%d rows are left after clear", rows)
	}
}

func TestSweepWorksInStepsAndOnlyWhenDue(t *testing.T) {
	s := newRig(t).bounded(1 << 20)
	s.fill(0, 2500, "1", new(int64(10)))
	// A view refuses any write.
	s.check(s.View(t.Context(), func(tx *store.Tx) error { Sweep(tx, s.now+9); return nil }))
	s.now += 10
	if steps, rows := s.sweep(), s.rows(); steps != 3 || rows != 0 {
		t.Errorf("%d steps left %d rows, want 3 and 0", steps, rows)
	}
}

func TestTheSweepFinishesALargeEviction(t *testing.T) {
	r := newRig(t)
	r.bounded(1<<20).fill(0, writeEffort+1500, "1", nil)
	small := r.bounded(2)
	r.now++
	small.do("register", `"key":"new","value":2`)
	small.want("1501", "count", "")
	r.sweep()
	small.want(`[{"key":"000011499","value":1,"createdAt":1800000000000},{"key":"new","value":2,"createdAt":1800000000001}]`, "entries", "")
}

func TestListingsArePagedOrBounded(t *testing.T) {
	s := newRig(t).bounded(100)
	s.fill(0, 33, `"`+strings.Repeat("x", api.MaxValueBytes-2)+`"`, nil)
	s.refuses(api.CodeStateLimitExceeded, "entries", "")
	s.refuses(api.CodeStateLimitExceeded, "entriesInKeyRange", `"range":{"keyStartInclusive":"","keyEndExclusive":"z","limit":99}`)
	s.refuses(api.CodeStateLimitExceeded, "lookupMany", `"keys":[%s""]`, strings.Repeat(`"000000000",`, 99))
	s.refuses(api.CodeStateInvalidInput, "entries", `"page":{"after":"?"}`)

	seen := 0
	for after, more := "", true; more; more = after != "" {
		page, err := s.try("entries", `"page":{"after":%q}`, after)
		s.check(err)
		seen, after = seen+len(decode[[]struct{}](t, string(page.Value))), page.Next
	}
	if seen != 33 {
		t.Errorf("the pages held %d entries, want 33", seen)
	}
}

func TestAdd(t *testing.T) {
	s := newRig(t).bounded(10)
	s.want("9007199254740993", "add", `"key":"n","value":9007199254740993`)
	s.want("9007199254740991", "add", `"key":"n","value":-2`)
	s.do("register", `"key":"o","value":{"name":"kept","z":1,"by":{"é":0.5}}`)
	s.want(`{"name":"kept","z":3,"by":{"é":0.75,"b":1},"a":100}`, "add", `"key":"o","value":{"a":1e2,"by":{"b":1,"\u00e9":0.25},"z":2}`)
	for _, amount := range []string{`1`, `"1"`, `null`, `[1]`, `{"name":1}`, `{"new":true}`} {
		s.refuses(api.CodeStateInvalidInput, "add", `"key":"o","value":%s`, amount)
	}
	s.refuses(api.CodeStateLimitExceeded, "add", `"key":"n","value":1e999`)
}

func TestDeleteIfEqualComparesNumbersExactly(t *testing.T) {
	s := newRig(t).bounded(10)
	s.do("register", `"key":"k","value":9007199254740993`)
	for _, other := range []string{"9007199254740992", "1e999999999", "1e-99999999999999"} {
		s.want("false", "deleteIfEqual", `"key":"k","expected":%s`, other)
	}
	s.want("true", "deleteIfEqual", `"key":"k","expected":90071992547409930e-1`)
}

func TestAnAcksWritesCommitTogether(t *testing.T) {
	s := newRig(t).bounded(1)
	s.do("register", `"key":"a","value":1`)
	seen := decode[api.Observation](t, s.do("observe", `"key":"a"`)).Comparison
	write := func(op, key, comparison string) api.Write {
		return api.Write{Store: decode[api.KeyedOptions](t, s.options), Op: op, Key: key, Value: jsontext.Value("2"), Comparison: comparison}
	}
	refused := func(want api.Code, writes ...api.Write) {
		t.Helper()
		before := s.do("entries", "")
		if err := s.apply(writes...); api.CodeOf(err) != want || !strings.HasPrefix(err.Error(), "writes[1]: ") {
			t.Errorf("got %s (%v), want %s", api.CodeOf(err), err, want)
		}
		s.want(before, "entries", "")
	}
	first := write(api.OpRegister, "b", "")
	refused(api.CodeStateInvalidInput, first, write("upsert", "a", ""))
	refused(api.CodeStateInvalidInput, first, write(api.OpDelete, "c", seen))
	refused(api.CodeStateInvalidInput, write(api.OpAdd, "a", ""), write(api.OpRegister, "a", seen))

	// The first write evicts the second's entry, which must not be a conflict for ever.
	s.check(s.apply(first, write(api.OpRegister, "a", seen)))
	s.want("2", "lookup", `"key":"a"`)
	refused(api.CodeConflict, first, write(api.OpRegister, "a", seen))
}

func TestUsageAndErase(t *testing.T) {
	r := newRig(t)
	populate := func() {
		r.bounded(9999).fill(0, 600, "1", new(int64(1e9)))
		r.shelf("n", api.EvictOldest).do("register", `"key":"k","metadata":0`)
		r.queue().do("enqueue", `"id":"a","payload":"xy"`)
		r.queue().do("enqueue", `"id":"b","payload":1`)
		r.queue().do("claimNext", "")
	}
	populate()
	rows := r.rows()
	r.owner.Num++
	populate()
	if got, want := r.usage(), (api.StorageUse{KeyedRows: 600, KeyedBytes: 6000, Blobs: 1, BlobBytes: 5, QueueRows: 2, QueueBytes: 5}); got != want {
		t.Errorf("the usage is %+v, want %+v", got, want)
	}

	var spaces []api.Write
	for i := range stepEffort {
		spaces = append(spaces, api.Write{Store: api.KeyedOptions{Namespace: fmt.Sprint(i), Retention: api.Retained}, Op: api.OpAdd, Key: "k", Value: jsontext.Value("1")})
	}
	r.check(r.apply(spaces...))
	steps := 0
	for done := false; !done; steps++ {
		r.update(func(tx *store.Tx) { done = Erase(tx, r.owner.Num) })
	}
	if left := r.rows(); steps != 2 || left != rows {
		t.Errorf("%d steps left %d rows, want 2 and the other plugin's %d", steps, left, rows)
	}
}
