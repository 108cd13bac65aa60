package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/source"
)

const (
	summaryRows = 10 // of dead claims, and of reasons for filtering
	lookups     = 8  // of sessions, at once
)

// summary is what a run did.
type summary struct {
	Import      *source.Report       `json:"import"`
	Processed   int64                `json:"processed"`
	Dead        []api.ClaimInfo      `json:"dead"`
	DeadEarlier int64                `json:"deadEarlier"`
	Filtered    map[string]int       `json:"filtered"` // sessions that no consumer of the plugin may see, by reason
	Consumers   []api.ConsumerStatus `json:"consumers"`

	plugin api.Installed
	began  int64
}

func beginSummary(ctx context.Context, op *operator, plugin api.Installed) (*summary, error) {
	s := &summary{plugin: plugin, began: time.Now().UnixMilli()}
	before, err := op.consumersOf(ctx, plugin.ID)
	for _, consumer := range before {
		s.Processed -= consumer.Processed
	}
	return s, err
}

func (op *operator) consumersOf(ctx context.Context, plugin string) ([]api.ConsumerStatus, error) {
	status, err := op.gateway.Status(ctx)
	return slices.DeleteFunc(status.Consumers, func(c api.ConsumerStatus) bool { return c.Plugin != plugin }), err
}

func (s *summary) complete(ctx context.Context, op *operator) (err error) {
	if s.Consumers, err = op.consumersOf(ctx, s.plugin.ID); err != nil {
		return err
	}
	for _, consumer := range s.Consumers {
		s.Processed += consumer.Processed
		query := api.DeadQuery{DeadFilter: api.DeadFilter{ConsumerID: consumer.ConsumerID}, Page: api.Page{Limit: api.MaxBatch}}
		for claim, err := range op.gateway.DeadLetters(ctx, query) {
			switch {
			case err != nil:
				return err
			case claim.UpdatedAt < s.began:
				s.DeadEarlier++
			default:
				s.Dead = append(s.Dead, claim)
			}
		}
	}
	return s.countFiltered(ctx, op)
}

func (s *summary) countFiltered(ctx context.Context, op *operator) error {
	reasons := make([]string, len(s.Import.SessionIDs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(lookups)
	for i, id := range s.Import.SessionIDs {
		group.Go(func() error {
			session, err := op.gateway.Session(ctx, id)
			ours := slices.DeleteFunc(session.Skipped, func(skip api.Skip) bool { return !slices.Contains(s.plugin.Consumers, skip.ConsumerID) })
			if len(ours) == len(s.plugin.Consumers) {
				reasons[i] = ours[0].Reason
			}
			return err
		})
	}
	err := group.Wait()
	s.Filtered = map[string]int{}
	for _, reason := range reasons {
		if reason != "" {
			s.Filtered[reason]++
		}
	}
	return err
}

// print fails if the run did.
func (s *summary) print(c *console) error {
	if c.asJSON {
		if err := c.printJSON(s); err != nil {
			return err
		}
	} else {
		c.showImport(s.Import)
		s.showClaims(c)
		s.showFiltered(c)
	}
	if err := c.flush(); err != nil || len(s.Dead)+len(s.Import.Refused) == 0 {
		return err
	}
	return errReported
}

func (s *summary) showClaims(c *console) {
	c.say("Claims: %d processed, %d dead", s.Processed, len(s.Dead))
	for _, claim := range s.Dead[:min(len(s.Dead), summaryRows)] {
		c.say("  %s on %s: %s", claim.ConsumerID, claim.SessionID, excerpt(claim.LastError))
	}
	if more := len(s.Dead) - summaryRows; more > 0 {
		c.say("  and %d more, which --json lists", more)
	}
	if s.DeadEarlier > 0 {
		c.say("Still dead from earlier runs: %s", count(s.DeadEarlier, "claim"))
	}
	if len(s.Dead) > 0 || s.DeadEarlier > 0 {
		c.say("To try dead claims again, run with --redrive.")
	}
	var pending int64
	for _, consumer := range s.Consumers {
		if pending += consumer.Pending; consumer.Pending > 0 {
			c.say("Left pending: %s of %s (%s)", count(consumer.Pending, "claim"), consumer.ConsumerID, consumerState(consumer))
		}
	}
	if s.Processed+s.DeadEarlier+pending == 0 && len(s.Dead) == 0 && len(s.Import.SessionIDs) > s.filteredOut() {
		c.say("Nothing was new to %s. To give it the same sessions again, run with --replay.", s.plugin.ID)
	}
}

func (s *summary) filteredOut() (total int) {
	for _, sessions := range s.Filtered {
		total += sessions
	}
	return total
}

func (s *summary) showFiltered(c *console) {
	if len(s.Filtered) == 0 {
		return
	}
	reasons := slices.SortedFunc(maps.Keys(s.Filtered), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.Filtered[b], s.Filtered[a]), cmp.Compare(a, b))
	})
	c.say("Filtered out by the manifest: %s", count(s.filteredOut(), "session"))
	for _, reason := range reasons[:min(len(reasons), summaryRows)] {
		c.say("  %d: %s", s.Filtered[reason], reason)
	}
	c.say(`To include them, widen the manifest's sessionConsumers, as in "consumeLanes": ["*"] or "consumeKinds": ["subagent"], and run again.`)
}
