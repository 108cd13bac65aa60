package cli

import (
	"context"
	"fmt"

	"github.com/postlude-dev/postlude/api"
)

type dlqCmd struct {
	List    dlqList    `cmd:"" aliases:"ls" help:"List dead claims."`
	Groups  dlqGroups  `cmd:"" help:"Count dead claims by their error."`
	Show    dlqShow    `cmd:"" help:"Show every attempt at a dead claim."`
	Redrive dlqRedrive `cmd:"" help:"Give dead claims a fresh set of attempts."`
	Discard dlqDiscard `cmd:"" help:"Give dead claims up, so that they pin nothing."`
}

// deadFlags select dead claims.
type deadFlags struct {
	Error   string `placeholder:"TEXT" help:"Only claims whose last error holds this text, or is this group's."`
	Session string `placeholder:"ID" help:"Only claims on this session."`
	Work    string `placeholder:"ID" help:"Only the claim with this work id."`
	sessionFlags
}

func (f deadFlags) of(consumerID string) api.DeadFilter {
	return api.DeadFilter{ConsumerID: consumerID, SessionID: f.Session, WorkID: f.Work, Error: f.Error, SessionFilter: f.filter()}
}

type anyConsumerArg struct {
	Consumer string `arg:"" optional:"" help:"Only this consumer's."`
}

const noneDead = "No dead claims found."

func (op *operator) deadClaims(ctx context.Context, filter api.DeadFilter, limit limitFlag) (claims []api.ClaimInfo, more bool, err error) {
	claims, more, err = gather(limit, op.gateway.DeadLetters(ctx, api.DeadQuery{DeadFilter: filter, Page: limit.page()}))
	return claims, more, op.orList(err, "consumer list")
}

type dlqList struct {
	anyConsumerArg
	deadFlags
	limitFlag
}

func (dlqList) Help() string {
	return examples("gateway dlq list", "gateway dlq list notes:summary --error timeout --since 1d")
}

func (cmd *dlqList) Run(ctx context.Context, op *operator) error {
	dead, more, err := op.deadClaims(ctx, cmd.of(cmd.Consumer), cmd.limitFlag)
	if err != nil {
		return err
	}
	return op.answer(map[string]any{"claims": dead, "more": more}, func() {
		list(op.console, dead, noneDead, row{"WORK", "CONSUMER", "SESSION", "DIED", "ATTEMPTS", "ERROR"},
			func(c api.ClaimInfo) row {
				return row{c.WorkID, c.ConsumerID, c.SessionID, relative(c.UpdatedAt), c.AttemptCount, excerpt(c.LastError)}
			})
		op.offerMore(more)
	})
}

type dlqGroups struct {
	anyConsumerArg
	deadFlags
}

func (dlqGroups) Help() string { return examples("gateway dlq groups") }

func (cmd *dlqGroups) Run(ctx context.Context, op *operator) error {
	groups, err := op.gateway.DeadLetterGroups(ctx, cmd.of(cmd.Consumer))
	if err != nil {
		return op.orList(err, "consumer list")
	}
	return op.answer(api.DeadGroups{Groups: groups}, func() {
		list(op.console, groups, noneDead, row{"COUNT", "CONSUMER", "LAST", "ERROR"},
			func(g api.DeadGroup) row { return row{g.Count, g.ConsumerID, relative(g.LastAt), g.Error} })
		if len(groups) > 0 && groups[0].Error != "" {
			// Joined by "=", since an error may well begin with a dash.
			op.remark("To try the first group again: %s.", op.command("dlq redrive --error="+shellWord(groups[0].Error), groups[0].ConsumerID))
		}
	})
}

type dlqShow struct {
	ID string `arg:"" name:"work" help:"The claim's work id, as listed."`
}

func (dlqShow) Help() string { return examples("gateway dlq show WORK") }

func (cmd *dlqShow) Run(ctx context.Context, op *operator) error {
	dead, _, err := op.deadClaims(ctx, api.DeadFilter{WorkID: cmd.ID}, limitFlag{Limit: 1})
	if err != nil {
		return err
	}
	if len(dead) == 0 {
		return op.orList(api.Errorf(api.CodeNotFound, "no dead claim has the work id %q", cmd.ID), "dlq list")
	}
	claim := dead[0]
	return op.answer(claim, func() {
		op.showClaim(claim.ConsumerID+" on session "+claim.SessionID, claim)
		op.remark("To read the transcript: %s.", op.command("session cat", claim.SessionID))
		op.remark("To try again: %s.", op.command("dlq redrive", claim.ConsumerID, "--work", claim.WorkID))
	})
}

type dlqRedrive struct {
	consumerArg
	deadFlags
}

func (dlqRedrive) Help() string {
	return examples("gateway dlq redrive notes:summary", "gateway dlq redrive notes:summary --error 'rate limit'")
}

func (cmd *dlqRedrive) Run(ctx context.Context, op *operator) error {
	redriven, err := op.gateway.Redrive(ctx, cmd.of(cmd.ID))
	if err != nil {
		return op.orList(err, "consumer list")
	}
	return op.answer(redriven, func() { op.say("Redrove %s of %s.", count(redriven.Redriven, "dead claim"), cmd.ID) })
}

type dlqDiscard struct {
	consumerArg
	deadFlags
	Force bool `short:"f" help:"Do not ask first."`
}

func (dlqDiscard) Help() string {
	return examples("gateway dlq discard notes:summary --error 'too long' --force")
}

func (cmd *dlqDiscard) Run(ctx context.Context, op *operator) error {
	if !cmd.Force {
		if err := cmd.confirm(ctx, op); err != nil {
			return err
		}
	}
	discarded, err := op.gateway.Discard(ctx, cmd.of(cmd.ID))
	if err != nil {
		return op.orList(err, "consumer list")
	}
	return op.answer(discarded, func() { op.say("Discarded %s of %s.", count(discarded.Discarded, "dead claim"), cmd.ID) })
}

func (cmd *dlqDiscard) confirm(ctx context.Context, op *operator) error {
	groups, err := op.gateway.DeadLetterGroups(ctx, cmd.of(cmd.ID))
	if err != nil {
		return op.orList(err, "consumer list")
	}
	matches := 0
	for _, group := range groups {
		matches += group.Count
	}
	return op.confirm(ctx, fmt.Sprintf("gives up %s of %s, whose transcripts may then be pruned", count(matches, "dead claim"), cmd.ID))
}
