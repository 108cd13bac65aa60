package metrics

import (
	"cmp"

	"github.com/postlude-dev/postlude/api"
)

func (s series) ofStatus(status api.Status, now int64) {
	s.counter("sessions_total", "Sessions received.", status.Sessions)
	s.gauge("stored_bytes", "Size of the stored transcripts, before compression.", status.StoredBytes)
	s.gauge("pinned_bytes", "The part of the stored transcripts that open claims pin.", status.PinnedBytes)
	for _, consumer := range status.Consumers {
		s.with("consumer", consumer.ConsumerID).ofConsumer(consumer, now)
	}
	for _, node := range status.Nodes {
		s.with("node", node.Name).ofNode(node)
	}
}

func (s series) ofConsumer(c api.ConsumerStatus, now int64) {
	for state, count := range map[api.ClaimState]int64{api.StatePending: c.Pending, api.StateLeased: c.Leased, api.StateDead: c.Dead} {
		s.with("state", string(state)).gauge("claims", "Open claims. The pending ones are the backlog.", count)
	}
	for outcome, count := range map[api.ClaimState]int64{api.StateProcessed: c.Processed, api.StateReleased: c.Released} {
		s.with("outcome", string(outcome)).counter("claims_closed_total", "Claims that were processed, or released unprocessed.", count)
	}
	s.gauge("claims_withheld", "Pending claims that the manifest no longer allows.", c.Withheld)
	s.counter("attempt_failures_total", "Attempts that a worker reported as failed.", c.Failures)
	s.counter("lease_lapses_total", "Leases that ran out.", c.Lapses)
	s.gauge("consumer_pinned_bytes", "Size of the entries that its open claims cover.", c.PinnedBytes)
	s.flag("consumer_paused", "1 if it is paused or disabled.", c.Paused || !c.Enabled)
	s.seconds("oldest_pending_age_seconds", "Age of the oldest pending claim, or 0.", now-cmp.Or(c.OldestPendingAt, now))
	if c.NextBackstopAt != 0 {
		s.seconds("backstop_remaining_seconds", "Time until the oldest open claim is released unprocessed.", c.NextBackstopAt-now)
	}
}

func (s series) ofNode(n api.Node) {
	s.flag("node_up", "1 if it is the writer or follows it.", n.Role == api.NodeWriter || n.Role == api.NodeFollower)
	s.flag("node_writer", "1 if it is the writer.", n.Role == api.NodeWriter)
	if n.Role == api.NodeDown {
		return
	}
	s.gauge("replication_lag_records", "Journal records that it has yet to apply.", int64(n.Lag))
	s.flag("replica_behind", "1 if its broker's copy of the journal is not current.", n.Replica == "behind")
	s.gauge("disk_free_bytes", "Room left on its data folder's disk.", n.DiskFree)
}
