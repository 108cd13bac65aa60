package cli

import (
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/watch"
)

// listSources shows the watched paths, if there are any, and then their problems.
func (c *console) listSources(watchers []api.Watcher) {
	rows := []row{{"SOURCE", "MACHINE", "FILES", "WAITING", "LAST SCAN", "LAST SESSION", "STATE"}}
	var problems []string
	for _, w := range watchers {
		for _, s := range w.Sources {
			rows = append(rows, row{s.Path, w.Machine, s.Files, s.Waiting, relative(s.LastScanAt), relative(s.LastSessionAt), sourceState(w, s)})
			problems = append(problems, s.Problems...)
		}
	}
	if len(rows) > 1 {
		c.say("")
		c.table(rows...)
	}
	for _, problem := range problems {
		c.say("Problem: %s", problem)
	}
}

func sourceState(w api.Watcher, s api.Source) string {
	switch {
	case time.Since(time.UnixMilli(w.ReportedAt)) > 5*watch.ReportEvery:
		return "not reporting"
	case len(s.Problems) > 0:
		return count(len(s.Problems), "problem")
	case s.Missing > 0:
		return count(s.Missing, "transcript") + " missing"
	}
	return "ok"
}
