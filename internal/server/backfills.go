package server

import (
	"cmp"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

func (s *Server) backfillRoutes() {
	route(s, "POST /v1/backfills", admins, "Give a consumer past sessions", s.backfill)
	route(s, "GET /v1/backfills", admins, "List backfills", viewing(s, func(l *ledger.Ledger, _ *call, _ *none) (api.BackfillList, error) {
		return l.Backfills(), nil
	}))
	route(s, "DELETE /v1/backfills/{id}", admins, "Cancel a backfill", func(c *call, _ *none) (api.Backfill, error) {
		if err := s.dispatch.Update(c.ctx, func(l *ledger.Ledger) error { return l.CancelBackfill(c.id()) }); err != nil {
			return api.Backfill{}, err
		}
		return s.awaitBackfill(c, c.id())
	})
}

func (s *Server) backfill(c *call, request *api.BackfillRequest) (api.Backfill, error) {
	plan, err := ask(c, s.dispatch.View, func(l *ledger.Ledger) (*ledger.Plan, error) { return l.PlanBackfill(request) })
	if err != nil {
		return api.Backfill{}, err
	}
	if request.DryRun {
		for !plan.Done() && err == nil {
			err = cmp.Or(c.ctx.Err(), s.dispatch.View(c.ctx, func(l *ledger.Ledger) error { l.Estimate(plan); return nil }))
		}
		return plan.Report, err
	}
	id, err := ask(c, s.dispatch.Update, func(l *ledger.Ledger) (string, error) { return l.StartBackfill(plan), nil })
	if err != nil {
		return api.Backfill{}, err
	}
	return s.awaitBackfill(c, id)
}

// awaitBackfill helps a backfill's job along until it is done. Without the caller, the sweep finishes it.
func (s *Server) awaitBackfill(c *call, id string) (api.Backfill, error) {
	for {
		backfill, err := ask(c, s.dispatch.Update, func(l *ledger.Ledger) (api.Backfill, error) { return l.AdvanceBackfill(id) })
		if err != nil {
			return backfill, api.Errorf(api.CodeOutcomeUnknown, "backfill %s goes on without this request; list the backfills to follow it: %v", id, err)
		} else if backfill.State == api.BackfillQueued || backfill.State == api.BackfillCancelled {
			return backfill, nil
		}
	}
}
