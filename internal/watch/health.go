package watch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/source"
	"github.com/postlude-dev/postlude/internal/transcript"
)

// health describes each source, and logs the problems that are new.
func (w *Watcher) health() (sources []api.Source) {
	for _, r := range w.roots {
		problems := w.problems(r)
		for _, problem := range problems {
			if !slices.Contains(r.Problems, problem) {
				w.Logger.Error("sessions may be getting lost", "source", r.Path, "problem", problem)
			}
		}
		r.Files, r.Waiting, r.Problems = len(r.listing.Items), len(r.pending), problems
		if r.Path != hookedPath || r.Files+r.Missing > 0 || r.LastSessionAt > 0 {
			described := r.Source
			// A gateway that does not know the source gets as work what has ended since the last one heard.
			described.FirstScanAt = w.reportedAt.UnixMilli()
			sources = append(sources, described)
		}
	}
	return sources
}

// owesReport is false for a watcher with nothing to tell of, such as that of a gateway with no paths and no hooks.
func (w *Watcher) owesReport(now time.Time) bool {
	sources := w.health()
	return len(sources) > 0 && (now.Sub(w.reportedAt) >= min(w.Idle, ReportEvery) || !slices.EqualFunc(sources, w.reported, func(a, b api.Source) bool {
		return a.Missing == b.Missing && slices.Equal(a.Problems, b.Problems)
	}))
}

func (w *Watcher) problems(r *root) (problems []string) {
	add := func(name, reason string) { problems = append(problems, fmt.Sprintf("%.500s: %.500s", name, reason)) }
	for _, omission := range slices.Concat(r.listing.Report.Refused, r.listing.Report.Warnings) {
		add(omission.Path, omission.Reason)
	}
	for v, s := range r.pending {
		if s.refusal != "" {
			add(v.name, s.refusal)
		}
	}
	if store := transcript.StoreBeside(r.Path); store != "" && !slices.ContainsFunc(w.roots, func(other *root) bool { return other.lists(store) }) {
		add(store, "OpenClaw now keeps its sessions here, and it is not watched: watch the folder of the agent")
	}
	if w.barren(r) {
		add(r.Path, "it changes but yields no sessions, so its host may have a new format: try `gateway inspect` on its newest file")
	}
	slices.Sort(problems)
	if more := len(problems) - api.MaxSourceProblems + 1; more > 1 {
		problems = append(problems[:api.MaxSourceProblems-1], fmt.Sprintf("and %d more, which `gateway import --store-only` lists", more))
	}
	return problems
}

func (r *root) lists(path string) bool {
	return slices.ContainsFunc(r.listing.Items, func(item *source.Item) bool { return item.Path == path })
}

// barren reports whether, for the idle time, a host's latest work has been well
// after the last change to anything that could be read.
func (w *Watcher) barren(r *root) bool {
	active, foreign, readable := r.listing.Active.UnixMilli(), int64(0), int64(0)
	for _, item := range r.listing.Items {
		switch modified := item.Modified.UnixMilli(); {
		case !w.cursor.Stamps[item.Name()].Foreign:
			readable = max(readable, modified)
		case strings.Contains(filepath.Base(item.Path), ".jsonl") || transcript.NamedLikeDatabase(item.Path):
			active = max(active, modified)
		default:
			foreign = max(foreign, modified)
		}
	}
	if readable == 0 {
		active = max(active, foreign) // otherwise they are likely to be settings and notes
	}
	if r.FirstScanAt == 0 || active <= max(r.FirstScanAt, readable+w.Idle.Milliseconds()) {
		r.fruitfulAt = w.Now()
	}
	return w.Now().Sub(r.fruitfulAt) > w.Idle
}
