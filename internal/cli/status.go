package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/watch"
)

type statusCmd struct{}

func (statusCmd) Help() string {
	return "Pending, leased and dead claims pin their transcripts. The backstop is when a consumer's " +
		"oldest such claim is released unprocessed.\n\n" +
		examples("gateway status", "gateway status --json | jq '.consumers[].pending'")
}

func (statusCmd) Run(ctx context.Context, op *operator) error {
	status, err := op.gateway.Status(ctx)
	if err != nil {
		return err
	}
	watchers, err := op.gateway.Watchers(ctx)
	if err != nil {
		return err
	}
	return op.answer(struct {
		api.Status
		api.WatcherList
	}{status, api.WatcherList{Watchers: watchers}}, func() {
		op.facts(
			row{"Sessions", status.Sessions},
			row{"Transcripts", size(status.StoredBytes) + " stored, " + size(status.PinnedBytes) + " pinned"},
			row{"Next backstop", when(status.NextBackstopAt)})
		op.say("")
		op.listConsumers(status.Consumers)
		op.listSources(watchers)
		if len(status.Nodes) > 1 || slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return n.DiskFull }) {
			op.say("")
			op.listNodes(status.Nodes)
		}
		if slices.ContainsFunc(status.Consumers, func(c api.ConsumerStatus) bool { return c.Dead > 0 }) {
			op.remark("See why claims died with %s.", op.command("dlq groups"))
		}
	})
}

func (c *console) listConsumers(consumers []api.ConsumerStatus) {
	list(c, consumers, "There are no consumers. Add some with "+c.command("plugin install DIR")+".",
		row{"CONSUMER", "PENDING", "LEASED", "PROCESSED", "DEAD", "PINNED", "BACKSTOP", "STATE"},
		func(s api.ConsumerStatus) row {
			return row{s.ConsumerID, s.Pending, s.Leased, s.Processed, s.Dead,
				size(s.PinnedBytes), relative(s.NextBackstopAt), consumerState(s)}
		})
}

func (c *console) listNodes(nodes []api.Node) {
	list(c, nodes, "", row{"NODE", "ROLE", "ADDRESS", "LAG", "JOURNAL COPY", "DISK FREE"}, func(n api.Node) row {
		if n.Role == api.NodeDown {
			return row{n.Name, choose(n.LastSeenAt == 0, "down", "down, last seen "+relative(n.LastSeenAt)), n.Address, "", n.Replica, ""}
		}
		return row{n.Name, n.Role, n.Address, n.Lag, n.Replica, size(n.DiskFree) + choose(n.DiskFull, " (full)", "")}
	})
}

// listSources shows the watched paths, if there are any, and then their problems.
func (c *console) listSources(watchers []api.Watcher) {
	rows := []row{{"SOURCE", "MACHINE", "FILES", "WAITING", "LAST SCAN", "LAST SESSION", "STATE"}}
	var problems []string
	for _, w := range watchers {
		for _, s := range w.Sources {
			rows = append(rows, row{s.Path, w.Machine, s.Files, s.Waiting, relative(s.LastScanAt), relative(s.LastSessionAt), sourceState(w, s)})
			problems = append(problems, s.Problems...)
		}
	}
	if len(rows) > 1 {
		c.say("")
		c.table(rows...)
	}
	for _, problem := range problems {
		c.say("Problem: %s", problem)
	}
}

func sourceState(w api.Watcher, s api.Source) string {
	switch {
	case time.Since(time.UnixMilli(w.ReportedAt)) > 5*watch.ReportEvery:
		return "not reporting"
	case len(s.Problems) > 0:
		return count(len(s.Problems), "problem")
	case s.Missing > 0:
		return count(s.Missing, "transcript") + " missing"
	}
	return "ok"
}

// consumerState lists all that holds a consumer's claims back.
func consumerState(s api.ConsumerStatus) string {
	var holds []string
	if !s.Enabled {
		holds = append(holds, "disabled")
	}
	if s.Paused {
		holds = append(holds, "paused")
	}
	if s.CooldownUntil > time.Now().UnixMilli() {
		holds = append(holds, "cooldown ends "+relative(s.CooldownUntil))
	}
	if holds == nil {
		holds = append(holds, "active")
	}
	if l := s.Limits; l.MaxPerPeriod > 0 {
		holds = append(holds, fmt.Sprintf("at most %d in %s", l.MaxPerPeriod, span(l.PeriodMs)))
	}
	if s.Withheld > 0 {
		holds = append(holds, count(s.Withheld, "claim")+" withheld")
	}
	return strings.Join(holds, ", ")
}
