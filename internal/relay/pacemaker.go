package relay

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/postlude-dev/postlude/api"
)

const (
	maxRuns = 4

	reasonNoHost = "no-host"
	reasonBusy   = "requests-in-flight"
)

// Pacemaker decides when heartbeats run. A host runs them: the one that subscribed last.
type Pacemaker struct {
	mu      sync.Mutex
	hosts   []*Host
	pending map[slot]*wake
	running map[string]*run
	starts  map[string][]time.Time // by agent: its latest, oldest first
	alarm   *time.Timer            // set only while there is a host
}

// run is a heartbeat in a host's hands.
type run struct {
	*wake
	host    *Host
	started time.Time
	limit   *time.Timer
	result  chan<- api.HeartbeatResult // nil unless its caller waits
}

// NewPacemaker returns a Pacemaker with no host. It needs no closing.
func NewPacemaker() *Pacemaker {
	return &Pacemaker{pending: map[slot]*wake{}, running: map[string]*run{}, starts: map[string][]time.Time{}}
}

// change runs fn under the lock, then starts whatever can start.
func (p *Pacemaker) change(fn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fn()
	if p.alarm != nil {
		p.alarm.Stop()
	}
	if next := p.startDue(time.Now()); !next.IsZero() {
		p.alarm = time.AfterFunc(time.Until(next), func() { p.change(func() {}) })
	}
}

// Request asks for a heartbeat of a resolved target. It waits for a host if there is none.
func (p *Pacemaker) Request(plugin string, request api.WakeRequest) error {
	w, err := newWake(plugin, request)
	if err != nil {
		return err
	}
	p.change(func() {
		if p.pending[w.slot()] == nil && p.pendingOf(plugin) >= api.MaxPendingWakes {
			err = api.Errorf(api.CodeTooLarge, "the caller's heartbeats for %d targets are waiting already, which is the limit: is a host subscribed?", api.MaxPendingWakes)
			return
		}
		p.pending[w.slot()] = merge(p.pending[w.slot()], w)
	})
	return err
}

func (p *Pacemaker) pendingOf(plugin string) (count int) {
	for _, w := range p.pending {
		if w.Plugin == plugin {
			count++
		}
	}
	return count
}

// RunOnce has the host run a heartbeat now, past the guards, and returns its result.
func (p *Pacemaker) RunOnce(ctx context.Context, plugin string, request api.Wake) (api.HeartbeatResult, error) {
	w, err := newWake(plugin, api.WakeRequest{Wake: request, Intent: api.WakeManual})
	if err != nil {
		return api.HeartbeatResult{}, err
	}
	results := make(chan api.HeartbeatResult, 1)
	p.change(func() {
		switch {
		case len(p.hosts) == 0:
			results <- api.HeartbeatResult{Status: api.HeartbeatSkipped, Reason: reasonNoHost}
		case !p.hasRoomFor(w):
			results <- api.HeartbeatResult{Status: api.HeartbeatSkipped, Reason: reasonBusy}
		default:
			p.start(w, results)
		}
	})
	select {
	case result := <-results:
		return result, nil
	case <-ctx.Done():
		return api.HeartbeatResult{}, ctx.Err()
	}
}

// startDue starts wakes in the order of their times, and says when to look again.
func (p *Pacemaker) startDue(now time.Time) (next time.Time) {
	if len(p.hosts) == 0 {
		return next
	}
	period := p.host().period
	maps.DeleteFunc(p.starts, func(_ string, starts []time.Time) bool {
		return now.Sub(starts[len(starts)-1]) > max(period, floodWindow)
	})
	for _, w := range slices.SortedFunc(maps.Values(p.pending), func(a, b *wake) int { return a.due.Compare(b.due) }) {
		at := slices.MaxFunc([]time.Time{w.due, w.allowedAt(p.starts[w.AgentID], period)}, time.Time.Compare)
		switch {
		case at.After(now) && w.Intent == api.WakeScheduled:
			if !w.due.After(now) {
				delete(p.pending, w.slot())
			} else if next.IsZero() || w.due.Before(next) {
				next = w.due
			}
		case at.After(now):
			if next.IsZero() || at.Before(next) {
				next = at
			}
		case p.hasRoomFor(w):
			delete(p.pending, w.slot())
			p.start(w, nil)
		case w.AgentID == "":
			return next // it runs alone, so later wakes must not keep it waiting
		}
	}
	return next
}

func (p *Pacemaker) hasRoomFor(w *wake) bool {
	for _, r := range p.running {
		if r.Target == w.Target || r.AgentID == "" || w.AgentID == "" {
			return false
		}
	}
	return len(p.running) < maxRuns
}

func (p *Pacemaker) host() *Host { return p.hosts[len(p.hosts)-1] }

func (p *Pacemaker) start(w *wake, result chan<- api.HeartbeatResult) {
	id := rand.Text()
	w.ID = id
	r := &run{wake: w, host: p.host(), started: time.Now(), result: result}
	r.limit = time.AfterFunc(api.MaxHeartbeatMs*time.Millisecond, func() {
		_ = p.Report(id, api.HeartbeatResult{Status: api.HeartbeatFailed, Reason: "the host did not report in time"}) // unless it just has
	})
	p.running[id] = r
	starts := append(p.starts[w.AgentID], r.started)
	p.starts[w.AgentID] = starts[max(len(starts)-floodStarts, 0):]
	r.host.put(w.Heartbeat)
}
