package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postlude-dev/postlude/api"
)

const (
	minute = 60_000
	day    = 24 * 60 * minute
	now    = 1000 * day
)

// patient is a healthy deployment, with its parts at hand.
type patient struct {
	Facts
	node     *api.Node
	consumer *api.ConsumerStatus
	source   *api.Source
}

func healthy() *patient {
	f := Facts{
		Now: now, BackstopMs: 30 * day, Neglected: map[string]int64{}, Lanes: map[string]int{"": 5, "telegram:direct:42": 9},
		Status: api.Status{
			Nodes:     []api.Node{{Name: "n", Role: api.NodeFollower, Lag: 3, DiskFree: 50 << 30}},
			Consumers: []api.ConsumerStatus{{ConsumerID: "p:k", Enabled: true, Pending: 2, NextBackstopAt: now + 20*day, Lanes: []string{"", "telegram:dm:*"}}},
		},
		Watchers: []api.Watcher{{Machine: "m", ReportedAt: now - minute, Sources: []api.Source{
			{Path: "/s", Files: 3, FirstScanAt: now - 90*day, LastScanAt: now, LastSessionAt: now - 3*day},
		}}},
	}
	return &patient{f, &f.Status.Nodes[0], &f.Status.Consumers[0], &f.Watchers[0].Sources[0]}
}

func TestEachAilmentGivesOneFinding(t *testing.T) {
	for want, ail := range map[string]func(*patient){
		"problem worker p:k: It has 2 claims pending, and no worker has taken one for 3 minutes": func(p *patient) { p.Neglected["p:k"] = now - 3*minute },

		"problem backstop p:k: In 2 days":                   func(p *patient) { p.consumer.NextBackstopAt = now + 2*day },
		"problem dead p:k: It has 1 dead claim.":            func(p *patient) { p.consumer.Dead = 1 },
		`problem lanes p:k: No recent session matches "x:*`: func(p *patient) { p.consumer.Lanes = []string{"x:*:*"} },
		`note lanes p:k: No recent session matches "x:dm:1`: func(p *patient) { p.consumer.Lanes = []string{"", "x:dm:1"} },
		"note held p:k: It is paused":                       func(p *patient) { p.consumer.Paused = true },
		"note held p:k: It is disabled":                     func(p *patient) { p.consumer.Enabled = false },
		"note held p:k: Its manifest no longer":             func(p *patient) { p.consumer.Withheld = 2 },
		"problem node n: This node is down":                 func(p *patient) { p.node.Role, p.node.DiskFree = api.NodeDown, 1 },
		"problem node n: This node is running":              func(p *patient) { p.node.Role = api.NodeJoining },
		"problem node n: This node is 5,000 records":        func(p *patient) { p.node.Lag = 5000 },
		"problem node n: This node's copy":                  func(p *patient) { p.node.Replica = "behind" },
		"problem disk n: The disk has only 1.0 GiB":         func(p *patient) { p.node.DiskFree = 1 << 30 },
		"problem disk n: The disk has 0 B":                  func(p *patient) { p.node.DiskFree, p.node.DiskFull = 0, true },
		"problem source m:/s: Its watcher":                  func(p *patient) { p.Watchers[0].ReportedAt = now - day },
		"note source m:/s: Its watcher":                     func(p *patient) { p.Watchers[0].ReportedAt = now - 8*day },
		"problem source m:/s: unreadable":                   func(p *patient) { p.source.Problems = []string{"unreadable"} },
		"problem source m:/s: It holds no":                  func(p *patient) { p.source.Files = 0 },
		"problem source m:/s: It has given no":              func(p *patient) { p.source.LastSessionAt = 0 },
		"note source m:/s: No transcript":                   func(p *patient) { p.source.Missing = 1 },
	} {
		p := healthy()
		ail(p)
		found := Examine(p.Facts)
		if len(found) != 1 || found[0].Advice == "" ||
			!strings.HasPrefix(fmt.Sprintf("%s %s %s: %s", found[0].Severity, found[0].Check, found[0].Subject, found[0].Detail), want) {
			t.Errorf("got %+v, want %q", found, want)
		}
	}
}

func TestNoFalseAlarms(t *testing.T) {
	for name, change := range map[string]func(*patient){
		"as it is":            func(*patient) {},
		"a claim just came":   func(p *patient) { p.Neglected["p:k"] = now - 100 },
		"no sessions yet":     func(p *patient) { clear(p.Lanes) },
		"a new source":        func(p *patient) { p.source.FirstScanAt, p.source.LastSessionAt = now-day, 0 },
		"a disk with no size": func(p *patient) { p.node.DiskFree = 0 },
		"a replaced watcher": func(p *patient) {
			p.Watchers = append([]api.Watcher{{Machine: "m", ReportedAt: now - day, Sources: []api.Source{{Path: "/s"}}}}, p.Watchers...)
		},
	} {
		p := healthy()
		change(p)
		if found := Examine(p.Facts); len(found) > 0 {
			t.Errorf("%s: got %+v", name, found)
		}
	}
}
