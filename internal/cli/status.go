package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/api"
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
