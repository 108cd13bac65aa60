package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

type consumerCmd struct {
	List      consumerList      `cmd:"" aliases:"ls" help:"List the consumers."`
	Show      consumerShow      `cmd:"" help:"Show a consumer's counts, lanes and limits."`
	Pause     consumerPause     `cmd:"" help:"Grant a consumer no more leases. Its claims still gather."`
	Resume    consumerResume    `cmd:"" help:"End a pause or a cooldown."`
	Set       consumerSet       `cmd:"" help:"Limit what a consumer may spend, across all of its workers."`
	Backfill  consumerBackfill  `cmd:"" help:"Give a consumer stored sessions that it has not had."`
	Replay    consumerReplay    `cmd:"" help:"Give a consumer stored sessions, even those that it has had."`
	Backfills consumerBackfills `cmd:"" help:"List the backfills and replays."`
	Cancel    consumerCancel    `cmd:"" help:"Cancel a backfill or a replay."`
}

type consumerArg struct {
	ID string `arg:"" name:"consumer" help:"The consumer's id: plugin:effectKind, or plugin:effectKind/subCursor."`
}

type consumerList struct{}

func (consumerList) Help() string { return examples("gateway consumer list") }

func (consumerList) Run(ctx context.Context, op *operator) error {
	status, err := op.gateway.Status(ctx)
	if err != nil {
		return err
	}
	return op.answer(map[string]any{"consumers": status.Consumers}, func() { op.listConsumers(status.Consumers) })
}

type consumerShow struct{ consumerArg }

func (consumerShow) Help() string { return examples("gateway consumer show notes:summary") }

func (cmd *consumerShow) Run(ctx context.Context, op *operator) error {
	s, err := op.gateway.Consumer(ctx, cmd.ID)
	if err != nil {
		return op.orList(err, "consumer list")
	}
	var lanes []string
	for _, lane := range s.Lanes {
		lanes = append(lanes, laneName(lane))
	}
	return op.answer(s, func() {
		op.facts(append([]row{
			{"Consumer", s.ConsumerID},
			{"State", consumerState(s)},
			{"Lanes", cmp.Or(strings.Join(lanes, ", "), "none")},
			{"Order", choose(s.Ordered, "one claim at a time in each lane", "")},
			{"Claims", fmt.Sprintf("%d pending, %d leased, %d processed, %d dead, %d released",
				s.Pending, s.Leased, s.Processed, s.Dead, s.Released)},
			{"Attempts lost", fmt.Sprintf("%d failed, %d lapsed", s.Failures, s.Lapses)},
			{"Oldest pending", when(s.OldestPendingAt)},
			{"Last lease", cmp.Or(when(s.LastLeasedAt), "never")},
			{"Pinned", size(s.PinnedBytes)},
			{"Next backstop", when(s.NextBackstopAt)},
		}, limitFacts(s.Limits)...)...)
	})
}

func limitFacts(l api.Limits) []row {
	return []row{
		{"Most at once", choose(l.MaxConcurrent > 0, fmt.Sprint(l.MaxConcurrent), "no limit")},
		{"Most per period", choose(l.MaxPerPeriod > 0, fmt.Sprintf("%d in %s", l.MaxPerPeriod, span(l.PeriodMs)), "no limit")},
		{"Most attempts", l.MaxAttempts},
		{"Lease", span(l.LeaseMs)},
	}
}

type (
	consumerPause  struct{ consumerArg }
	consumerResume struct{ consumerArg }
)

func (consumerPause) Help() string  { return examples("gateway consumer pause notes:summary") }
func (consumerResume) Help() string { return examples("gateway consumer resume notes:summary") }

func (cmd *consumerPause) Run(ctx context.Context, op *operator) error {
	return cmd.change(ctx, op, api.ConsumerPatch{Paused: new(true)})
}

func (cmd *consumerResume) Run(ctx context.Context, op *operator) error {
	return cmd.change(ctx, op, api.ConsumerPatch{Paused: new(false)})
}

func (arg consumerArg) change(ctx context.Context, op *operator, patch api.ConsumerPatch) error {
	s, err := op.gateway.UpdateConsumer(ctx, arg.ID, patch)
	if err != nil {
		return op.orList(err, "consumer list")
	}
	return op.answer(s, func() {
		op.say("%s: %s; %d pending, %d leased.", s.ConsumerID, consumerState(s), s.Pending, s.Leased)
		if patch.Paused == nil {
			op.facts(limitFacts(s.Limits)...)
		}
	})
}

type consumerSet struct {
	consumerArg
	MaxConcurrent *int64 `placeholder:"N" help:"The most leases at once."`
	MaxPerPeriod  *int64 `placeholder:"N" help:"The most leases granted in any --period."`
	Period        *span  `placeholder:"DURATION" help:"Such as 1h or 1d."`
	Lease         *span  `placeholder:"DURATION" help:"How long a lease lasts unless it is renewed."`
	MaxAttempts   *int64 `placeholder:"N" help:"The attempts before a claim is dead."`
}

func (consumerSet) Help() string {
	return "A limit set here overrides the manifest's. 0 takes the override away.\n\n" + examples(
		"gateway consumer set notes:summary --max-per-period 500 --period 1d",
		"gateway consumer set notes:summary --max-concurrent 0")
}

func (cmd *consumerSet) patch() api.ConsumerPatch {
	return api.ConsumerPatch{MaxConcurrent: cmd.MaxConcurrent, MaxPerPeriod: cmd.MaxPerPeriod,
		PeriodMs: (*int64)(cmd.Period), LeaseMs: (*int64)(cmd.Lease), MaxAttempts: cmd.MaxAttempts}
}

func (cmd *consumerSet) Validate() error {
	if cmd.patch() == (api.ConsumerPatch{}) {
		return errors.New("give a limit to change, such as --max-concurrent 4")
	}
	return nil
}

func (cmd *consumerSet) Run(ctx context.Context, op *operator) error {
	return cmd.change(ctx, op, cmd.patch())
}
