package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

const (
	// workerPatience is far longer than a waiting worker takes to lease a claim.
	workerPatience = 5 * time.Second
	// A backstop is near in this last part of its time.
	backstopShare = 10
	lanesNamed    = 3
)

func (e *exam) consumer(c api.ConsumerStatus) {
	e.subject = c.ConsumerID
	if since := e.Neglected[c.ConsumerID]; since != 0 && e.since(since) > workerPatience {
		e.problem("worker", fmt.Sprintf("It has %s pending, and no worker has taken one for %s.", count(c.Pending, "claim"), e.span(since)),
			"Start one with `gateway serve --plugin`, or with a token and `consumer-agent run`.",
			"token", "create", "--plugin="+c.Plugin)
	}
	if c.NextBackstopAt != 0 && c.NextBackstopAt-e.Now < e.BackstopMs/backstopShare {
		e.problem("backstop", "In "+e.span(c.NextBackstopAt)+" the backstop starts to release its claims unprocessed.",
			"Work off its pending and dead claims, or raise retention.backstopMs.", "consumer", "show", c.ConsumerID)
	}
	if c.Dead > 0 {
		e.problem("dead", "It has "+count(c.Dead, "dead claim")+".", "Fix the cause and redrive them, or discard them.", "dlq", "groups", c.ConsumerID)
	}
	e.holds(c)
	e.lanes(c)
}

// holds notes the claims that an operator's own choice keeps waiting.
func (e *exam) holds(c api.ConsumerStatus) {
	waiting := ", with " + count(c.Pending, "claim") + " pending."
	switch {
	case c.Pending > 0 && !c.Enabled:
		e.note("held", "It is disabled"+waiting,
			`Enable its plugin, or, if that is enabled, take "enabled": false out of the manifest and install it again.`, "plugin", "show", c.Plugin)
	case c.Pending > 0 && c.Paused:
		e.note("held", "It is paused"+waiting, "Resume it when you are ready.", "consumer", "resume", c.ConsumerID)
	}
	if c.Withheld > 0 {
		e.note("held", "Its manifest no longer allows "+count(c.Withheld, "pending claim")+".", "Allow their lanes and scopes again, or leave them to the backstop.")
	}
}

func (e *exam) lanes(c api.ConsumerStatus) {
	unmatched := slices.DeleteFunc(slices.Clone(c.Lanes), func(filter string) bool {
		for lane := range e.Lanes {
			if lanes.Match(filter, lane) {
				return true
			}
		}
		return false
	})
	if len(unmatched) == 0 || len(e.Lanes) == 0 {
		return
	}
	report := e.note
	if len(unmatched) == len(c.Lanes) {
		report = e.problem
	}
	busiest := slices.SortedFunc(maps.Keys(e.Lanes), func(a, b string) int { return cmp.Or(e.Lanes[b]-e.Lanes[a], cmp.Compare(a, b)) })
	report("lanes", fmt.Sprintf("No recent session matches %s in its consumeLanes. The busiest lanes are %s.", quoted(unmatched), quoted(busiest)),
		`Correct the manifest and install it again. "" is the main lane, and "*" matches all.`, "session", "list")
}

// quoted spells the first few of some lanes.
func quoted(ids []string) string {
	var words []string
	for _, id := range ids[:min(len(ids), lanesNamed)] {
		words = append(words, fmt.Sprintf("%.80q", id))
	}
	return strings.Join(words, ", ")
}
