package kv

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

// BenchmarkBySize shows that a call costs the same in a small store and a large
// one, when it is new and after a million evictions. Calls go 64 to an fsync.
func BenchmarkBySize(b *testing.B) {
	const churn = 1_000_000
	value := `"` + strings.Repeat("v", 198) + `"`
	for _, size := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint("rows=", size), func(b *testing.B) {
			s, written := newRig(b).bounded(size), 0
			for _, phase := range []struct {
				name string
				rows int
			}{{"new", size}, {"churned", churn}} {
				for end := written + phase.rows; written < end; written += 1000 {
					s.now++
					s.fill(written, written+1000, value, new(int64(1e9)))
				}
				register := func(key int) string {
					return fmt.Sprintf(`{"store":%s,"key":"%09d","value":%s,"ttlMs":1000000000}`, s.options, key, value)
				}
				b.Run(phase.name+"/count", func(b *testing.B) {
					for b.Loop() {
						s.want(fmt.Sprint(size), "count", "")
					}
				})
				b.Run(phase.name+"/overwrite", func(b *testing.B) {
					s.registerEach(b.N, func() string { return register(written - 1 - rand.IntN(size)) })
				})
				b.Run(phase.name+"/evict", func(b *testing.B) {
					s.registerEach(b.N, func() string { written++; return register(written - 1) })
				})
			}
		})
	}
}

func (h handle) registerEach(calls int, body func() string) {
	for ; calls > 0; calls -= 64 {
		h.now++
		updates := make([]func(*store.Tx) error, min(calls, 64))
		for i := range updates {
			call, err := Parse(api.KindKeyed, "register", []byte(body()))
			h.check(err)
			updates[i] = func(tx *store.Tx) error { _, err := call.Run(tx, h.owner, h.now); return err }
		}
		for _, err := range h.UpdateEach(h.t.Context(), updates) {
			h.check(err)
		}
	}
}
