package relay

import (
	"cmp"
	"slices"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// Host is a subscription to the heartbeats that are to be run.
type Host struct {
	mailbox[api.Heartbeat]
	period time.Duration
}

// Subscribe makes the caller the host, until it calls leave. The runs that it
// has not reported on by then have failed, and may be tried again.
func (p *Pacemaker) Subscribe(query api.HeartbeatQuery) (host *Host, leave func()) {
	host = &Host{mailbox: newMailbox[api.Heartbeat](), period: cmp.Or(time.Duration(query.EveryMs)*time.Millisecond, defaultPeriod)}
	p.change(func() { p.hosts = append(p.hosts, host) })
	return host, func() {
		p.change(func() {
			p.hosts = slices.DeleteFunc(p.hosts, func(h *Host) bool { return h == host })
			for _, r := range p.running {
				if r.host == host {
					p.finish(r, api.HeartbeatResult{Status: api.HeartbeatFailed, Reason: "the host went away", Retryable: true})
				}
			}
		})
	}
}

// Report ends a run with the host's result.
func (p *Pacemaker) Report(id string, result api.HeartbeatResult) (err error) {
	if !slices.Contains([]string{api.HeartbeatRan, api.HeartbeatSkipped, api.HeartbeatFailed}, result.Status) {
		return api.Invalidf("status %.40q is unknown: use ran, skipped or failed", result.Status)
	}
	p.change(func() {
		if r := p.running[id]; r != nil {
			p.finish(r, result)
		} else {
			err = api.Errorf(api.CodeNotFound, "heartbeat %.40q is not running: it has been reported on, or given up", id)
		}
	})
	return err
}

func (p *Pacemaker) finish(r *run, result api.HeartbeatResult) {
	r.limit.Stop()
	delete(p.running, r.ID)
	if result.Status == api.HeartbeatRan {
		result.DurationMs = cmp.Or(result.DurationMs, new(time.Since(r.started).Milliseconds()))
	}
	delay, again := r.retryAfter(result)
	if again && result.Status == api.HeartbeatSkipped {
		p.forgetStart(r)
	}
	if r.result != nil {
		r.result <- result
	} else if again {
		p.pending[r.slot()] = merge(&wake{r.Heartbeat, time.Now().Add(delay)}, p.pending[r.slot()])
	}
}

// forgetStart keeps a run that a busy host turned down from counting against the guards.
func (p *Pacemaker) forgetStart(r *run) {
	starts := p.starts[r.AgentID]
	if at := slices.IndexFunc(starts, r.started.Equal); at >= 0 && len(starts) == 1 {
		delete(p.starts, r.AgentID)
	} else if at >= 0 {
		p.starts[r.AgentID] = slices.Delete(starts, at, at+1)
	}
}
