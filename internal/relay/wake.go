package relay

import (
	"cmp"
	"slices"
	"time"

	"github.com/postlude-dev/postlude/api"
)

const (
	defaultCoalesce = 250 * time.Millisecond
	defaultPeriod   = 30 * time.Minute
	minSpacing      = 30 * time.Second
	floodWindow     = time.Minute
	floodStarts     = 5
	quickRetry      = time.Second
	slowRetry       = time.Minute
)

var intents = []api.WakeIntent{api.WakeScheduled, api.WakeTask, api.WakeEvent, api.WakeImmediate, api.WakeManual}

// wake is a heartbeat that waits to run.
type wake struct {
	api.Heartbeat
	due time.Time
}

// slot is what wakes that merge have in common.
type slot struct {
	api.Target
	task bool
}

func (w *wake) slot() slot { return slot{w.Target, w.Intent == api.WakeTask} }

func newWake(plugin string, r api.WakeRequest) (*wake, error) {
	r.Reason = cmp.Or(api.TrimName(r.Reason), "requested")
	w := &wake{Heartbeat: api.Heartbeat{Wake: r.Wake, Source: cmp.Or(r.Source, "other"), Intent: cmp.Or(r.Intent, api.WakeImmediate), Plugin: plugin}}
	if !slices.Contains(intents, w.Intent) {
		return nil, api.Invalidf("intent %.40q is unknown: use one of %s", w.Intent, intents)
	}
	delayMs := *cmp.Or(r.CoalesceMs, new(defaultCoalesce.Milliseconds()))
	w.due = time.Now().Add(time.Duration(delayMs) * time.Millisecond)
	return w, cmp.Or(api.CheckAmount("coalesceMs", delayMs), checkLengths(w.Reason, w.Source, w.Delivery.Target))
}

func (w *wake) rank() int {
	switch {
	case w.Intent == api.WakeManual, w.Intent == api.WakeImmediate:
		return 3
	case w.Source == "retry":
		return 0
	case w.Intent == api.WakeScheduled, w.Source == "interval":
		return 1
	}
	return 2
}

// merge keeps the weightier request, or else the newer, and the earlier time. Either may be nil.
func merge(older, newer *wake) *wake {
	if older == nil || newer == nil {
		return cmp.Or(older, newer)
	}
	merged := *newer
	if older.rank() > newer.rank() {
		merged = *older
	}
	merged.due = slices.MinFunc([]time.Time{older.due, newer.due}, time.Time.Compare)
	return &merged
}

// allowedAt is when the guards lift, given when the agent's latest heartbeats started.
func (w *wake) allowedAt(starts []time.Time, period time.Duration) (at time.Time) {
	if w.Intent == api.WakeManual || len(starts) == 0 {
		return at
	}
	if at = starts[len(starts)-1]; w.Intent == api.WakeScheduled {
		at = at.Add(period)
	} else if w.Intent != api.WakeImmediate {
		at = at.Add(minSpacing)
	}
	if calm := starts[0].Add(floodWindow); len(starts) == floodStarts && calm.After(at) {
		return calm
	}
	return at
}

// retryAfter says whether a wake is tried again after a result, and how soon.
func (w *wake) retryAfter(result api.HeartbeatResult) (_ time.Duration, again bool) {
	if result.Status != api.HeartbeatSkipped {
		return quickRetry, result.Status == api.HeartbeatFailed && result.Retryable
	}
	switch result.Reason {
	case "active-run", reasonBusy:
		if w.Intent == api.WakeScheduled || w.Intent == api.WakeTask {
			return slowRetry, true
		}
		return quickRetry, true
	case "cron-in-progress":
		return quickRetry, true
	case "preempted", "channel-not-ready":
		return slowRetry, true
	case "not-due", "min-spacing", "flood":
		return max(time.Until(time.UnixMilli(result.RetryAtMs)), quickRetry), w.Intent != api.WakeScheduled && w.Intent != api.WakeManual
	}
	return 0, false
}
