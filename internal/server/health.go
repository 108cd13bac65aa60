package server

import (
	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/doctor"
	"github.com/postlude-dev/postlude/internal/metrics"
	"github.com/postlude-dev/postlude/internal/watchers"
	"github.com/postlude-dev/postlude/ledger"
)

// scrapers may read /metrics, which names consumers and nodes.
var scrapers = []api.TokenRole{api.TokenMetrics, api.TokenAdmin}

// sampledSessions is how many of the latest sessions a lane filter is tried on.
const sampledSessions = 10_000

func (s *Server) healthRoutes() {
	commits := metrics.NewCommits()
	s.dispatch.Store.Observe(commits.Observe)
	s.handle(endpoint{pattern: "GET /metrics", roles: scrapers, summary: "Read Prometheus metrics", answerType: "text/plain"}, func(c *call) error {
		status, err := s.status(c, nil)
		if err == nil {
			metrics.Handler(status, commits).ServeHTTP(c.writer, c.request)
		}
		return err
	})
	route(s, "GET /v1/findings", admins, "Look for what commonly goes wrong", s.findings)
	route(s, "POST /v1/sources", hosts, "Report on a watcher's sources", updating(s, func(l *ledger.Ledger, _ *call, report *api.Watcher) (api.Watcher, error) {
		return watchers.Report(l, report)
	}))
	route(s, "GET /v1/sources", admins, "List watchers and their sources", viewing(s, func(l *ledger.Ledger, _ *call, _ *none) (api.WatcherList, error) {
		return watchers.List(l)
	}))
}

func (s *Server) findings(c *call, _ *none) (_ api.Findings, err error) {
	facts := doctor.Facts{Neglected: map[string]int64{}, Lanes: map[string]int{}}
	err = s.dispatch.View(c.ctx, func(l *ledger.Ledger) error {
		list, err := watchers.List(l)
		if facts.Watchers = list.Watchers; err != nil {
			return err
		}
		return sampleLanes(l, facts.Lanes)
	})
	if err != nil {
		return api.Findings{}, err
	}
	err = s.dispatch.Update(c.ctx, func(l *ledger.Ledger) error {
		facts.Now, facts.BackstopMs = l.Now(), l.Catalog().Runtime.Retention.BackstopMs
		for _, consumer := range l.Catalog().Consumers {
			facts.Neglected[consumer.Declared.ID] = l.Neglected(consumer)
		}
		return nil
	})
	if err == nil {
		facts.Status, err = s.status(c, nil)
	}
	return api.Findings{Findings: doctor.Examine(facts)}, err
}

func sampleLanes(l *ledger.Ledger, lanes map[string]int) error {
	query := api.SessionQuery{Page: api.Page{Limit: api.MaxBatch}}
	for range sampledSessions / api.MaxBatch {
		page, err := l.Sessions(query)
		for _, session := range page.Sessions {
			if !session.Purged {
				lanes[session.LaneID]++
			}
		}
		if query.After = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
	return nil
}
