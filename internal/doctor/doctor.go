// Package doctor finds what commonly goes wrong in a deployment, and says what to do.
package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/postlude-dev/postlude/api"
)

const (
	lowDiskBytes = 2 << 30
	lagRecords   = 1000
	// A watcher that is well reports every minute.
	watcherSilence = 5 * time.Minute
	sourceSilence  = 7 * 24 * time.Hour
)

// Facts are what an examination rests on. Times are Unix milliseconds.
type Facts struct {
	Now        int64
	Status     api.Status
	Watchers   []api.Watcher
	BackstopMs int64
	Neglected  map[string]int64 // by consumer: since when no worker has taken its ready claims, or 0
	Lanes      map[string]int   // of the latest sessions, with their counts
}

type exam struct {
	Facts
	subject         string
	problems, notes []api.Finding
}

// Examine returns the problems, and then the notes.
func Examine(facts Facts) []api.Finding {
	e := &exam{Facts: facts}
	for _, node := range facts.Status.Nodes {
		e.node(node)
	}
	for _, consumer := range facts.Status.Consumers {
		e.consumer(consumer)
	}
	// A path may have changed hands, and only its latest watcher counts.
	watchers, seen := slices.Clone(facts.Watchers), map[[2]string]bool{}
	slices.SortStableFunc(watchers, func(a, b api.Watcher) int { return cmp.Compare(b.ReportedAt, a.ReportedAt) })
	for _, watcher := range watchers {
		for _, source := range watcher.Sources {
			if place := [2]string{watcher.Machine, source.Path}; !seen[place] {
				seen[place] = true
				e.source(watcher, source)
			}
		}
	}
	return append(e.problems, e.notes...)
}

func (e *exam) problem(check, detail, advice string, command ...string) {
	e.problems = append(e.problems, api.Finding{Severity: api.SeverityProblem, Check: check, Subject: e.subject, Detail: detail, Advice: advice, Command: command})
}

func (e *exam) note(check, detail, advice string, command ...string) {
	e.notes = append(e.notes, api.Finding{Severity: api.SeverityNote, Check: check, Subject: e.subject, Detail: detail, Advice: advice, Command: command})
}

func (e *exam) node(n api.Node) {
	e.subject = n.Name
	const catchUp = "If it does not catch up, look at its log, its disk's speed and its network."
	switch {
	case n.Role == api.NodeDown:
		e.problem("node", "This node is down.", "Start it again, or check its network. Work stops if most nodes are down.")
		return
	case n.Role == api.NodeJoining:
		e.problem("node", "This node is running, but follows no writer.", catchUp)
	case n.Lag > lagRecords:
		e.problem("node", fmt.Sprintf("This node is %s behind the writer.", count(int64(n.Lag), "record")), catchUp)
	case n.Replica == "behind":
		e.problem("node", "This node's copy of the journal is behind.", catchUp)
	}
	const makeRoom = "Make room on the data folder's disk, or keep transcripts for less time with retention.pruneAfterMs."
	free := humanize.IBytes(uint64(n.DiskFree))
	if n.DiskFull {
		e.problem("disk", "The disk has "+free+" free, which is too little to take new content.", makeRoom)
	} else if 0 < n.DiskFree && n.DiskFree < lowDiskBytes { // a file system that cannot tell reports 0
		e.problem("disk", "The disk has only "+free+" free.", makeRoom)
	}
}

func (e *exam) source(w api.Watcher, s api.Source) {
	e.subject = w.Machine + ":" + s.Path
	const checkPath = "Check that the host still writes its transcripts there."
	unreported := "Its watcher last reported " + e.span(w.ReportedAt) + " ago."
	switch {
	case e.since(w.ReportedAt) > sourceSilence:
		e.note("source", unreported, "If it was retired, it will drop off the list by itself.")
		return
	case e.since(w.ReportedAt) > watcherSilence:
		e.problem("source", unreported, "Start `gateway watch` on that machine again. It will catch up.")
		return
	case len(s.Problems) > 0:
		e.problem("source", strings.Join(s.Problems, "; "), "Sessions from it may be getting lost. The watcher's log has more.")
	case s.LastScanAt != 0 && s.Files == 0:
		e.problem("source", "It holds no transcripts.", checkPath)
	case s.FirstScanAt != 0 && e.since(max(s.LastSessionAt, s.FirstScanAt)) > sourceSilence:
		e.problem("source", "It has given no session for "+e.span(max(s.LastSessionAt, s.FirstScanAt))+".", checkPath)
	}
	if s.Missing > 0 {
		e.note("source", "No transcript was found for "+count(int64(s.Missing), "ended session")+".", checkPath)
	}
}

func (e *exam) since(at int64) time.Duration { return time.Duration(e.Now-at) * time.Millisecond }

// span spells the time between now and a moment before or after it.
func (e *exam) span(at int64) string {
	text := strings.TrimSpace(humanize.RelTime(time.UnixMilli(at), time.UnixMilli(e.Now), "", ""))
	if text == "now" {
		return "a moment"
	}
	return text
}

func count(n int64, noun string) string { return english.Plural(int(n), noun, "") }
