package server

import (
	"cmp"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

func (s *Server) deadLetterRoutes() {
	route(s, "GET /v1/dlq", admins, "List dead claims with their attempts", viewing(s, listDead))
	route(s, "GET /v1/dlq/groups", admins, "Group dead claims by error", s.groupDead)
	route(s, "POST /v1/dlq/redrive", admins, "Give dead claims their attempts again", func(c *call, filter *api.DeadFilter) (api.Redriven, error) {
		count, err := s.changeDead(c, filter, (*ledger.Ledger).Redrive)
		return api.Redriven{Redriven: count}, err
	})
	route(s, "POST /v1/dlq/discard", admins, "Release dead claims", func(c *call, filter *api.DeadFilter) (api.Discarded, error) {
		count, err := s.changeDead(c, filter, (*ledger.Ledger).Discard)
		return api.Discarded{Discarded: count}, err
	})
}

func listDead(l *ledger.Ledger, _ *call, query *api.DeadQuery) (api.DeadList, error) {
	return l.ListDead(*query)
}

func (s *Server) groupDead(c *call, filter *api.DeadFilter) (list api.DeadGroups, err error) {
	walk, groups := ledger.DeadWalk{Filter: *filter}, map[[2]string]*api.DeadGroup{}
	for !walk.Done && err == nil {
		err = cmp.Or(c.ctx.Err(), s.dispatch.View(c.ctx, func(l *ledger.Ledger) error { return l.GroupDead(&walk, groups) }))
	}
	for _, group := range groups {
		list.Groups = append(list.Groups, *group)
	}
	slices.SortFunc(list.Groups, func(a, b api.DeadGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.ConsumerID, b.ConsumerID), cmp.Compare(a.Error, b.Error))
	})
	return list, err
}

// changeDead works in steps. If it is cut short, the same request does the rest.
func (s *Server) changeDead(c *call, filter *api.DeadFilter, change func(*ledger.Ledger, *ledger.DeadWalk) (int, error)) (total int, err error) {
	for walk := (ledger.DeadWalk{Filter: *filter}); !walk.Done; {
		count, err := ask(c, s.dispatch.Update, func(l *ledger.Ledger) (int, error) { return change(l, &walk) })
		if err != nil && total > 0 {
			return total, api.Errorf(api.CodeOutcomeUnknown, "stopped after %d claims; repeat the request for the rest: %v", total, err)
		} else if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}
