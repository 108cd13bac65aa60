package cli

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

type diagnosticsCmd struct {
	Follow bool   `short:"f" help:"Go on printing events as they come. With --json, one a line."`
	After  string `mayBeEmpty:"" placeholder:"CURSOR" help:"Begin after this event; 0 begins at the oldest that is kept. Default: the latest events."`
	Limit  uint16 `default:"100" placeholder:"N" help:"The most events to fetch at once. Default: ${default}."`
}

func (diagnosticsCmd) Help() string {
	return "An event says that a claim died, or that the backstop released it.\n\n" +
		examples("gateway diagnostics", "gateway diagnostics --follow --json --after 0")
}

func (cmd *diagnosticsCmd) Run(ctx context.Context, op *operator) error {
	query := api.DiagnosticQuery{Page: api.Page{After: cmd.After, Limit: int(cmd.Limit)}}
	if cmd.Follow {
		return op.follow(ctx, query)
	}
	page, err := op.gateway.Diagnostics(ctx, query)
	if err != nil {
		return err
	}
	op.noteMissed(page)
	return op.answer(page, func() {
		list(op.console, page.Events, "No events found.", row{"CURSOR", "TIME", "EVENT", "CONSUMER", "SESSION", "REASON"}, eventCells)
	})
}

func eventCells(e api.Diagnostic) row {
	return row{e.Cursor, clock(e.Timestamp), e.Event, e.ConsumerID, e.SessionID, excerpt(e.Reason)}
}

func (c *console) noteMissed(page api.Diagnostics) {
	if page.Missed {
		c.remark("Some events before these are no longer kept.")
	}
}

func (op *operator) follow(ctx context.Context, query api.DiagnosticQuery) error {
	for page, err := range op.gateway.FollowDiagnostics(ctx, query) {
		if err != nil {
			return err
		}
		op.noteMissed(page)
		for _, event := range page.Events {
			if !op.asJSON {
				op.table(eventCells(event))
			} else if err := op.printJSON(event); err != nil {
				return err
			}
		}
		if err := op.flush(); err != nil {
			return err
		}
	}
	return nil
}
