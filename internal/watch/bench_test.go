package watch_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/internal/watch"
)

// BenchmarkRescan scans 10,000 files that the gateway has.
func BenchmarkRescan(b *testing.B) {
	r := newRig(b)
	for i := range 10_000 {
		r.say(strconv.Itoa(i%100)+"/"+strconv.Itoa(i), "hello")
	}
	r.wait(time.Hour)
	r.scan()
	r.uploaded.Store(0)
	for b.Loop() {
		must(b, r.watcher.Scan(b.Context()))
	}
	equal(b, "sessions, bytes sent again", []int{r.sessions(), int(r.uploaded.Load())}, []int{10_000, 0})
}

// BenchmarkResume adds a line to a session of 100 MB.
func BenchmarkResume(b *testing.B) {
	r := newRig(b)
	r.say("s", slices.Repeat([]string{strings.Repeat("word ", 800)}, 25_000)...)
	r.wait(time.Hour)
	r.scan()
	r.uploaded.Store(0)
	before := r.stored("s").Bytes
	for b.Loop() {
		r.say("s", "one more thing")
		r.wait(watch.DefaultIdle)
		must(b, r.watcher.Scan(b.Context()))
	}
	equal(b, "entries", r.stored("s").Entries, 25_000+b.N)
	b.ReportMetric(float64(r.uploaded.Load())/float64(b.N), "B-uploaded/op")
	b.ReportMetric(float64(r.stored("s").Bytes-before)/float64(b.N), "B-stored/op")
}
