package dispatch

import (
	"container/list"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

// waiter is one claim request. The dispatcher's lock guards it.
type waiter struct {
	plugin  string
	request *api.ClaimRequest
	limit   int
	lane    string // a token, or anyLane
	wake    signal

	feeds  []*feed
	places []*list.Element // in each feed's line, while it waits
	target int             // how many offers it waits for, once some are in sight
}

// choose finds the consumers that a request may be served from. Each request
// starts one further on, so that they are served in turn.
func (d *Dispatcher) choose(w *waiter) error {
	plugin, err := d.catalog.Plugin(w.plugin)
	if err != nil {
		return err
	}
	kind, subCursor := w.request.EffectKind, w.request.SubCursor
	w.feeds = w.feeds[:0]
	for i := range plugin.Consumers {
		consumer := plugin.Consumers[(d.rotation[w.plugin]+i)%len(plugin.Consumers)]
		if (kind == "" || kind == consumer.Declared.EffectKind) && (subCursor == "" || subCursor == consumer.Declared.SubCursor) {
			w.feeds = append(w.feeds, d.feeds[consumer.Num])
		}
	}
	if len(w.feeds) == 0 && kind+subCursor != "" {
		return api.Invalidf("plugin %q declares no consumer with effectKind %q and subCursor %q; it has: %s",
			w.plugin, kind, subCursor, strings.Join(plugin.ConsumerIDs(), ", "))
	}
	return nil
}

// served has the plugin's next request start after this consumer.
func (d *Dispatcher) served(w *waiter, f *feed) {
	if plugin, err := d.catalog.Plugin(w.plugin); err == nil && len(w.feeds) > 1 {
		d.rotation[w.plugin] = slices.Index(plugin.Consumers, f.consumer) + 1
	}
}

// join stands in line at every feed, and pulls for it.
func (w *waiter) join() {
	for _, f := range w.feeds {
		if f.waiters[w.lane] == nil {
			f.waiters[w.lane] = list.New()
		}
		w.places = append(w.places, f.waiters[w.lane].PushBack(w))
		if w.lane == anyLane {
			f.wanted += w.limit
			f.pull()
		}
	}
}

func (w *waiter) leave() {
	for i, place := range w.places {
		f := w.feeds[i]
		if f.waiters[w.lane].Remove(place); f.waiters[w.lane].Len() == 0 {
			delete(f.waiters, w.lane)
		}
		if w.lane == anyLane {
			f.wanted -= w.limit
		}
	}
	w.places = w.places[:0]
}

// passOn wakes whoever is next, since a wake-up that this waiter got may have been meant for more than it took.
func (w *waiter) passOn() {
	for _, f := range w.feeds {
		if f.pull(); w.lane != anyLane || len(f.arrived) > 0 {
			f.wakeFirst(w.lane)
		} else {
			f.nudge()
		}
	}
}

// errand is what a waiter takes to the ledger.
type errand struct {
	offers  []offer
	refills []refill
}

type refill struct {
	feed    *feed
	backlog bool
	count   int
}

// plan decides what a waiter does next. With nothing to take to the ledger
// yet, coming says whether messages are on their way. An impatient waiter
// does not wait for those.
func (w *waiter) plan(impatient bool) (e errand, coming bool) {
	var arrived, inFlight int
	for _, f := range w.feeds {
		if !f.open() {
			continue
		}
		f.appetite = max(f.appetite, w.limit)
		arrived, inFlight = arrived+len(f.arrived), inFlight+f.inFlight
		if f.hungry() {
			e.refills = append(e.refills, refill{f, false, max(f.window(), len(f.offered)+w.limit)})
		}
	}
	if len(e.refills) > 0 && arrived+inFlight < w.limit && !impatient {
		return e, false
	}
	if arrived+inFlight == 0 {
		for _, f := range w.feeds {
			if f.open() && f.backlog && f.idle() {
				e.refills = append(e.refills, refill{f, true, len(f.offered) + w.limit})
			}
		}
		return e, false
	}

	if w.target == 0 {
		w.target = min(w.limit, arrived+inFlight)
	}
	if arrived < w.target && inFlight > 0 && !impatient {
		return errand{}, true
	}
	w.target = 0
	for want := min(w.limit, arrived); len(e.offers) < want; {
		for _, f := range w.feeds {
			if f.open() && len(f.arrived) > 0 && len(e.offers) < want {
				e.offers, f.arrived = append(e.offers, f.arrived[0]), f.arrived[1:]
			}
		}
	}
	return e, false
}

func newWaiter(plugin string, request *api.ClaimRequest) *waiter {
	w := &waiter{plugin: plugin, request: request, limit: min(max(request.Limit, 1), api.MaxBatch), wake: newSignal()}
	if request.LaneID != nil {
		w.lane = ledger.LaneToken(*request.LaneID)
	}
	return w
}
