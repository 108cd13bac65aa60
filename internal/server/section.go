package server

import (
	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

func (s *Server) sectionRoutes() {
	read := viewing(s, func(l *ledger.Ledger, c *call, _ *none) (api.Section, error) {
		return l.Catalog().Section(c.token.Plugin)
	})
	route(s, "GET /v1/self/config", plugins, "Read the plugin's own settings", read)
	route(s, "POST /v1/self/config", plugins, "Replace the plugin's own settings", s.writeSection)
	feedRoute(s, "GET /v1/self/config/changes", plugins, "Follow the plugin's own settings", func(c *call, _ none) (source[api.Section], func(), error) {
		var sent string
		return func() ([]api.Section, <-chan struct{}, error) {
			_, changed := s.dispatch.Catalog() // before reading, so that no change falls between
			section, err := read(c, nil)
			if err != nil || section.Hash == sent {
				return nil, changed, err
			}
			sent = section.Hash
			return []api.Section{section}, changed, nil
		}, func() {}, nil
	})
}

func (s *Server) writeSection(c *call, write *api.SectionWrite) (api.SectionWritten, error) {
	written, err := ask(c, s.dispatch.Update, func(l *ledger.Ledger) (api.SectionWritten, error) { return l.WriteSection(c.token.Plugin, *write) })
	if err == nil && written.FollowUp.RequiresRestart {
		s.log.Info("a plugin has changed its settings and asks to be restarted", "plugin", c.token.Plugin)
	}
	return written, err
}
