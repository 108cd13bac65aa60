package cli

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

// history selects stored sessions for one consumer.
type history struct {
	consumerArg
	sessionFlags
	Sessions []string `name:"session" sep:"none" placeholder:"ID" help:"Only this session. Repeatable."`
	DryRun   bool     `short:"n" help:"Only give the count and size."`
}

type (
	consumerBackfill struct{ history }
	consumerReplay   struct{ history }
)

func (consumerBackfill) Help() string {
	return "With no filter it takes all that the manifest allows. Sessions that end meanwhile go first.\n\n" + examples(
		"gateway consumer backfill notes:summary --since 30d --dry-run",
		"gateway consumer backfill notes:summary --since 2026-01-01 --until 2026-02-01")
}

func (consumerReplay) Help() string {
	return "The claims have new work ids, so the plugin's effects happen again.\n\n" + examples(
		"gateway consumer replay notes:summary --session ID",
		"gateway consumer replay notes:summary --dry-run")
}

func (cmd *consumerBackfill) Run(ctx context.Context, op *operator) error {
	return cmd.give(ctx, op, false)
}

func (cmd *consumerReplay) Run(ctx context.Context, op *operator) error {
	return cmd.give(ctx, op, true)
}

func (h *history) give(ctx context.Context, op *operator, replay bool) error {
	b, err := op.gateway.Backfill(ctx, api.BackfillRequest{
		ConsumerID: h.ID, SessionIDs: h.Sessions, SessionFilter: h.filter(), Replay: replay, DryRun: h.DryRun,
	})
	if err != nil {
		return op.orList(err, "consumer list")
	}
	return op.answer(b, func() {
		op.say("%s %s (%s) for %s.", choose(h.DryRun, "Would queue", "Queued"), count(b.Sessions, "session"), size(b.Bytes), b.ConsumerID)
		if b.Pruned > 0 {
			op.say("Left out: %s whose transcript was pruned. Import the files again to restore them.", count(b.Pruned, "session"))
		}
		switch {
		case b.Sessions == 0:
			op.remark("%s says why a session is left out.", op.command("session show ID"))
		case !h.DryRun:
			op.remark("To stop it: %s.", op.command("consumer cancel", b.ID))
		}
	})
}

type consumerBackfills struct{}

func (consumerBackfills) Help() string { return examples("gateway consumer backfills") }

func (consumerBackfills) Run(ctx context.Context, op *operator) error {
	backfills, err := op.gateway.Backfills(ctx)
	if err != nil {
		return err
	}
	return op.answer(api.BackfillList{Backfills: backfills}, func() {
		list(op.console, backfills, "There are no backfills.",
			row{"ID", "CONSUMER", "KIND", "CREATED", "STATE", "SESSIONS", "SIZE", "OPEN", "CANCELLED"},
			func(b api.Backfill) row {
				state := choose(b.State == api.BackfillQueued && b.Open == 0, "done", string(b.State))
				return row{b.ID, b.ConsumerID, choose(b.Replay, "replay", "backfill"), clock(b.CreatedAt), state,
					b.Sessions, size(b.Bytes), b.Open, b.Cancelled}
			})
	})
}

type consumerCancel struct {
	ID string `arg:"" name:"backfill" help:"The id of the backfill or replay."`
}

func (consumerCancel) Help() string {
	return examples("gateway consumer backfills", "gateway consumer cancel ID")
}

func (cmd *consumerCancel) Run(ctx context.Context, op *operator) error {
	b, err := op.gateway.CancelBackfill(ctx, cmd.ID)
	if err != nil {
		return op.orList(err, "consumer backfills")
	}
	return op.answer(b, func() {
		op.say("Cancelled %s of %s: released %d of its %s.", b.ID, b.ConsumerID, b.Cancelled, count(b.Sessions, "claim"))
	})
}
