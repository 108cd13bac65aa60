//go:build linux

package integration

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// over runs time on a fresh gateway for each number.
func over(b *testing.B, name string, numbers []int, time func(m *meter, number int)) {
	for _, number := range numbers {
		b.Run(fmt.Sprint(name, "=", number), func(b *testing.B) { time(startMeter(b, 1), number) })
	}
}

// BenchmarkTranscriptSizes goes from 1 KB to 200 MB, in entries of 1 KB.
func BenchmarkTranscriptSizes(b *testing.B) {
	over(b, "KB", []int{1, 10, 100, 1000, 20_000, 200_000}, func(m *meter, entries int) {
		count := min(max(40_000/entries, 1), 1000)
		callers := min(count, 16)
		overHTTP, inGo, byAgent := m.install("http"), m.install("go"), m.install("agent")
		transcript := encodedEntries(m.b, entries)
		m.repeat("http: end a session", callers, count, func(n int64) error { return m.endOverHTTP(numbered(n), transcript) })
		m.repeat("http: "+claimRow, callers, count, func(int64) error { return m.workOverHTTP(overHTTP, api.ClaimRequest{}) })
		m.timeGoWorker("go: ", inGo, callers, count)
		m.timeAgent("agent: ", byAgent, callers, count)
		m.repeat("go: end a session", callers, count, func(n int64) error {
			_, err := m.admin.StreamSession(m.b.Context(), api.SessionHeader{SessionID: "go-" + numbered(n)}, func(yield func(api.Entry, error) bool) {
				for left := entries; left > 0 && yield(kilobyteEntry(), nil); left-- {
				}
			}, nil)
			return err
		})
		m.b.ReportMetric(m.peakMB(), "gateway-MB")
	})
}

func kilobyteEntry() api.Entry { return api.Entry{Role: api.RoleUser, Text: someProse(1000)} }

func encodedEntries(b *testing.B, count int) string {
	entries := make([]api.Entry, count)
	for i := range entries {
		entries[i] = kilobyteEntry()
	}
	text, err := json.Marshal(entries)
	check(b, err)
	return string(text)
}

// endOverHTTP copies nothing, so any number of sessions can share their entries.
func (m *meter) endOverHTTP(id, entries string) error {
	head := `{"sessionId":"` + id + `","entries":`
	body := io.MultiReader(strings.NewReader(head), strings.NewReader(entries), strings.NewReader("}"))
	return m.stream(m.adminToken, "POST /v1/sessions", body, int64(len(head)+len(entries)+1), nil)
}

// BenchmarkConsumers shares 30,000 claims among plugins that each have a worker.
func BenchmarkConsumers(b *testing.B) {
	const claims = 30_000
	over(b, "consumers", []int{1, 10, 100, 1000}, func(m *meter, consumers int) {
		var clients []*sdk.Client
		m.time("install, with a token", consumers, func() {
			for i := range consumers {
				clients = append(clients, m.install(fmt.Sprint("plugin-", i)).Client)
			}
		})
		m.time("end, for each claim", claims, func() { endInBulk(m.b, m.admin, claims/consumers, benchSession) })
		for _, path := range []string{"/v1/status", "/v1/findings", "/v1/sessions/session-0"} {
			m.timeGet(path)
		}
		m.time(claimRow, claims, func() { check(m.b, m.workInGo(clients, featureCallers, claims, readTranscript)) })
		m.b.ReportMetric(m.peakMB(), "gateway-MB")
	})
}

// BenchmarkWorkers has workers of one slot each wait on one consumer while 8
// hosts end sessions. The agent has that many slots, and a backlog.
func BenchmarkWorkers(b *testing.B) {
	const count = 2000
	over(b, "workers", []int{1, 50, 500}, func(m *meter, workers int) {
		p := m.install("plugin")
		live := func(what string, first int, work func() error) {
			m.time(what+": end, claim, read, ack", count, func() { m.live(work, func() { m.endEach(m.admin, 8, first, count) }) })
		}
		live("http", 0, func() error {
			spread(m.b, workers, count, func(int64) error { return m.workOverHTTP(p, api.ClaimRequest{}) })
			return nil
		})
		clients := make([]*sdk.Client, workers)
		for i := range clients {
			clients[i] = m.client(p.token)
		}
		live("go", count, func() error { return m.workInGo(clients, 1, count, readTranscript) })
		byAgent := m.install("agent") // a poll that has just been hung up on might still lease one of p's claims
		m.endEach(m.admin, 8, 2*count, count)
		m.timeAgent("agent: ", byAgent, workers, count)
	})
}

// BenchmarkLanes spreads 100,000 short sessions over lanes.
func BenchmarkLanes(b *testing.B) {
	const count, picked = 100_000, 500
	over(b, "lanes", []int{1, 1000, 100_000}, func(m *meter, lanes int) {
		p := m.install("plugin")
		m.time("end in bulk", count, func() {
			endInBulk(m.b, m.admin, count, func(n int64) api.Session {
				s := session(numbered(n), someProse(100))
				s.LaneID = laneOf(n, int64(lanes))
				return s
			})
		})
		m.timeGet("/v1/findings")
		m.timeGet("/v1/sessions?laneId=" + *laneOf(0, 1))
		m.repeat("http: claim in one lane", 16, picked, func(n int64) error {
			return m.workOverHTTP(p, api.ClaimRequest{LaneID: laneOf(count-1-n, int64(lanes))})
		})
		m.timeGoWorker("go: ", p, benchSlots, count-picked)
		m.b.ReportMetric(m.peakMB(), "gateway-MB")
	})
}

func laneOf(n, lanes int64) *string { return new(fmt.Sprint("telegram:direct:", n%lanes)) }
