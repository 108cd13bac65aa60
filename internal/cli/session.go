package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

type sessionCmd struct {
	List   sessionList   `cmd:"" aliases:"ls" help:"List sessions, last received first."`
	Show   sessionShow   `cmd:"" help:"Show what each consumer has done with a session, or why nothing."`
	Cat    sessionCat    `cmd:"" help:"Print a session's transcript."`
	Export sessionExport `cmd:"" help:"Print sessions as JSON that import reads back."`
	Pinned sessionPinned `cmd:"" help:"Say which sessions a consumer still needs."`
	Purge  sessionPurge  `cmd:"" help:"Erase a session for good, pinned or not."`
}

type sessionArg struct {
	ID string `arg:"" name:"session" help:"The session's id."`
}

type sessionList struct {
	sessionFlags
	limitFlag
}

func (sessionList) Help() string {
	return examples("gateway session list --since 7d", "gateway session list --lane 'telegram:dm:*' --limit 0 --json")
}

func (cmd *sessionList) Run(ctx context.Context, op *operator) error {
	sessions, more, err := gather(cmd.limitFlag, op.gateway.Sessions(ctx, api.SessionQuery{SessionFilter: cmd.filter(), Page: cmd.page()}))
	if err != nil {
		return err
	}
	return op.answer(map[string]any{"sessions": sessions, "more": more}, func() {
		list(op.console, sessions, "No sessions found. Send some with "+op.command("import PATH")+".",
			row{"SESSION", "ENDED", "REVISION", "ENTRIES", "SIZE", "TRANSCRIPT", "LANE"},
			func(s api.SessionSummary) row {
				return row{s.SessionID, clock(s.EndedAt), s.Revision, s.Entries, size(s.Bytes), transcriptState(s), laneName(s.LaneID)}
			})
		op.offerMore(more)
	})
}

func transcriptState(s api.SessionSummary) string {
	switch {
	case s.Purged:
		return "purged"
	case s.Pruned:
		return "pruned"
	default:
		return choose(s.Pinned, "pinned", "stored")
	}
}

type sessionShow struct{ sessionArg }

func (sessionShow) Help() string { return examples("gateway session show ID") }

func (cmd *sessionShow) Run(ctx context.Context, op *operator) error {
	s, err := op.gateway.Session(ctx, cmd.ID)
	if err != nil {
		return op.orList(err, "session list")
	}
	return op.answer(s, func() {
		op.facts(
			row{"Session", s.SessionID},
			row{"Lane", laneName(s.LaneID)},
			row{"Agent", s.AgentID},
			row{"Key", s.SessionKey},
			row{"Kind", string(s.Kind)},
			row{"Parent", s.ParentID},
			row{"Scopes", strings.Join(s.Scopes, ", ")},
			row{"Outcome", string(s.Outcome)},
			row{"Ended", when(s.EndedAt)},
			row{"Received", when(s.AcceptedAt)},
			row{"Revision", s.Revision},
			row{"Entries", s.Entries},
			row{"Transcript", transcriptState(s.SessionSummary) + choose(s.Bytes > 0, ", "+size(s.Bytes), "")})
		for _, claim := range s.Claims {
			op.say("")
			op.showClaim(claim.ConsumerID, claim)
		}
		for _, skip := range s.Skipped {
			op.say("")
			op.say("%s: no claim", skip.ConsumerID)
			op.say("  %s", skip.Reason)
		}
	})
}

// showClaim prints where a claim stands, and every attempt at it.
func (c *console) showClaim(title string, claim api.ClaimInfo) {
	c.say("%s: %s (revision %d, entries %d to %d, work %s)", title, claim.State, claim.Revision, claim.FromSeq, claim.ToSeq, claim.WorkID)
	c.quote("  ", claim.Why)
	for _, attempt := range claim.Attempts {
		c.say("  %s  %s after %s%s", clock(attempt.StartedAt), attempt.Result, span(attempt.EndedAt-attempt.StartedAt).leading(2),
			choose(attempt.LeaseOwner != "", ", on "+attempt.LeaseOwner, ""))
		c.quote("    | ", attempt.Error)
	}
}

type sessionPinned struct {
	IDs []string `arg:"" name:"session" help:"Session ids, or - to read them from stdin, one a line."`
}

func (sessionPinned) Help() string {
	return "A host may delete its own copy of a session that is free. One that is unknown never arrived.\n\n" +
		examples("gateway session pinned ID1 ID2", "gateway session pinned - --json < ids.txt")
}

func (cmd *sessionPinned) Run(ctx context.Context, op *operator) error {
	ids, err := op.idsOrStdin(cmd.IDs)
	if err != nil {
		return err
	}
	var pins api.Pins
	for some := range slices.Chunk(ids, api.MaxSessionIDs) {
		found, err := op.gateway.Pins(ctx, some)
		if err != nil {
			return err
		}
		pins.Pinned, pins.Unknown = append(pins.Pinned, found.Pinned...), append(pins.Unknown, found.Unknown...)
	}
	return op.answer(pins, func() {
		states := map[string]string{}
		for state, ids := range map[string][]string{"pinned": pins.Pinned, "unknown": pins.Unknown} {
			for _, id := range ids {
				states[id] = state
			}
		}
		list(op.console, ids, "No ids were given.", row{"STATE", "SESSION"},
			func(id string) row { return row{cmp.Or(states[id], "free"), id} })
	})
}

type sessionPurge struct {
	sessionArg
	Force bool `short:"f" help:"Do not ask first."`
}

func (sessionPurge) Help() string {
	return "This releases its open claims, removes its text from the data folder, and refuses the session " +
		"if it is sent again. It lists the consumers that read it, whose own copies it cannot reach.\n\n" +
		examples("gateway session purge ID --force")
}

func (cmd *sessionPurge) Run(ctx context.Context, op *operator) error {
	if !cmd.Force {
		session, err := op.gateway.Session(ctx, cmd.ID)
		if err != nil {
			return op.orList(err, "session list")
		}
		consequence := fmt.Sprintf("erases session %s (%s, %s) for good, and blocks it from being sent again",
			cmd.ID, transcriptState(session.SessionSummary), size(session.Bytes))
		if err := op.confirm(ctx, consequence); err != nil {
			return err
		}
	}
	purged, err := op.gateway.PurgeSession(ctx, cmd.ID)
	if err != nil {
		return op.orList(err, "session list")
	}
	return op.answer(purged, func() {
		op.say("Purged %s, and released %s.", purged.SessionID, count(purged.Released, "open claim"))
		op.say("%s", choose(len(purged.ReadBy) == 0, "No consumer read it.", "These consumers read it, and may have a copy:"))
		for _, id := range purged.ReadBy {
			op.say("  %s", id)
		}
	})
}
