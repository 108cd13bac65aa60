//go:build linux

package integration

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// BenchmarkOperator times what the console and the CLI do, on a gateway with a
// pending claim, a dead claim and an entry of state for each session.
func BenchmarkOperator(b *testing.B) {
	over(b, "sessions", []int{5000, 50_000}, func(m *meter, count int) {
		waiting, failing := m.install("waiting"), m.install("failing")
		endInBulk(m.b, m.admin, count, func(n int64) api.Session { return sessionOnLane(n, 1000) })
		notes := openNotes(waiting)
		spread(m.b, benchSlots, count, func(n int64) error { return notes.Register(m.b.Context(), numbered(n), someProse(valueBytes)) })
		failAll := func() {
			check(m.b, m.workInGo([]*sdk.Client{failing.Client}, benchSlots, count, func(_ context.Context, job *sdk.Job) error {
				return sdk.Permanent(errors.New("the model refused a request of kind " + job.SessionID[len(job.SessionID)-1:]))
			}))
		}
		m.time("fail for good, each claim", count, failAll)

		for _, path := range []string{
			"/v1/status", "/v1/findings", "/metrics", "/v1/plugins", "/v1/diagnostics", "/v1/sessions", "/v1/sessions?laneId=none",
			"/v1/sessions/session-1", "/v1/dlq", "/v1/dlq?error=none", "/v1/dlq/groups",
			"/v1/plugins/waiting/stores", "/v1/plugins/waiting/rows?kind=keyed&name=notes&retained=true",
		} {
			m.timeGet(path)
		}
		for _, line := range []string{"status", "doctor", "session list", "session show session-1", "dlq list", "dlq groups"} {
			m.repeat("gateway "+line, 1, 5, func(int64) error {
				if p := m.command(strings.Fields(line)...); p.wait() > 1 || p.stdout.String() == "" { // the doctor exits with 1
					return fmt.Errorf("%s: %s", line, p.stderr.String())
				}
				return nil
			})
		}

		// These go through every session, so their rows are for each.
		each := func(what string, args ...string) {
			m.time("gateway "+what+", each", count, func() { m.command(append(strings.Fields(what), args...)...).succeed() })
		}
		each("session list --limit 0")
		each("dlq list --limit 0")
		each("backup", filepath.Join(m.b.TempDir(), "backup"))
		each("dlq redrive", failing.consumerID)
		failAll()
		each("dlq discard", failing.consumerID, "--force")
		late := m.install("late")
		m.time("gateway consumer backfill, each", count, func() {
			m.command("consumer", "backfill", late.consumerID).succeed()
			eventually(m.b, "the backfill is queued", func() bool { return late.status().Pending == int64(count) })
		})
		m.repeat("DELETE /v1/sessions/{id}", 1, 2, func(n int64) error {
			return m.send(m.adminToken, "DELETE /v1/sessions/session-"+numbered(n), nil, nil)
		})
		m.b.ReportMetric(m.peakMB(), "gateway-MB")
	})
}

func (m *meter) timeGet(path string) {
	m.repeat(fmt.Sprintf("GET %.38s", path), 1, 10, func(int64) error { return m.send(m.adminToken, "GET "+path, nil, nil) })
}
