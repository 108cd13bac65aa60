package dispatch

import (
	"container/list"
	"time"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/ledger"
)

// minWindow is how many of a consumer's claims are on offer, unless its
// workers ask for more at a time. The rest of a backlog waits in Pebble.
const minWindow = 256

// feed is one consumer's messages, leases and waiting workers. The
// dispatcher's lock guards it.
type feed struct {
	d        *Dispatcher
	num      uint64
	consumer *ledger.Consumer
	queue    *broker.Queue
	terms    broker.Terms // of the pull consumer; zero while there is none

	appetite int             // the most claims that one request has asked for
	offered  map[uint64]bool // by work: has a message, and whether that has arrived
	inFlight int             // offers that have not arrived
	unsent   []ledger.Offer  // those of them that are in no message yet
	arrived  []offer         // offers that wait for a worker
	behind   bool            // the ledger may have ready claims that are not on offer
	backlog  bool            // likewise, from backfills
	leases   map[uint64]*lease

	wanted     int // by the waiters
	credit     int // messages pulled, and not yet delivered
	progressAt time.Time
	waiters    map[string]*list.List // of *waiter, by lane token; anyLane for the rest

	throttled bool
	reopen    *time.Timer
}

const anyLane = ""

// lease is a live lease and, if it has one, the message that carries it.
type lease struct {
	ref       ledger.Ref
	expiresAt int64
	carrier   *message
}

func (f *feed) window() int { return max(minWindow, 2*f.appetite) }

func (f *feed) open() bool { return !f.throttled && f.consumer.Enabled && !f.consumer.Paused }

func (f *feed) configured() bool { return f.terms != broker.Terms{} }

// bare reports whether every offer, if there is one, is in some request's hands.
func (f *feed) bare() bool { return f.inFlight+len(f.arrived) == 0 }

// hungry reports whether it is time to ask the ledger for more offers.
func (f *feed) hungry() bool { return f.behind && (len(f.offered) <= f.window()/2 || f.bare()) }

// idle reports whether no live work is in sight, so that backfilled work may go.
func (f *feed) idle() bool { return !f.behind && f.bare() }

func (f *feed) hasWork() bool { return len(f.offered) > 0 || f.behind || f.backlog }

// follow acts on something that the ledger has committed.
func (f *feed) follow(change ledger.Change) {
	switch change.Kind {
	case ledger.BecameReady:
		if f.behind = f.behind || len(f.offered) >= f.window(); !f.behind {
			f.offer(change.Offer)
		}
		f.available(change.Lane)
	case ledger.BecameBacklog:
		f.backlog = true
		f.available(change.Lane)
	case ledger.Leased:
		held := f.lease(change.Ref)
		held.expiresAt = change.ExpiresAt
		f.keepAlive(held, ackSlack/2)
		f.d.wakeBy(&f.d.expiryAt, change.ExpiresAt)
	case ledger.LeaseEnded:
		if held := f.leases[change.Work]; held != nil && held.carrier != nil {
			f.release(held.carrier)
		}
		delete(f.leases, change.Work)
		if f.throttled && f.reopen == nil {
			f.unthrottle()
		}
	}
}

func (f *feed) lease(ref ledger.Ref) *lease {
	held := f.leases[ref.Work]
	if held == nil {
		held = &lease{ref: ref}
		f.leases[ref.Work] = held
	}
	return held
}

// refill offers the oldest of the ledger's ready claims, or of its backlog, so that count are on offer.
func (d *Dispatcher) refill(l *ledger.Ledger, f *feed, backlog bool, count int) {
	offers := l.Ready(f.num, backlog, count+1)
	// Only the hook sees the offers as they stand at this point in the commit order.
	d.onCommit(l, func() {
		for _, offer := range offers[:min(count, len(offers))] {
			f.offer(offer)
		}
		f.publish()
		if more := len(offers) > count; backlog {
			f.backlog = more
		} else {
			f.behind = more
		}
	})
}

// throttle stops leasing until a time or, with 0, until a lease ends.
func (f *feed) throttle(until int64) {
	f.stopTimer()
	if f.throttled = true; until == 0 {
		return
	}
	f.reopen = time.AfterFunc(time.Until(time.UnixMilli(until)), func() {
		f.d.mu.Lock()
		defer f.d.mu.Unlock()
		f.unthrottle()
	})
}

func (f *feed) unthrottle() {
	f.stopTimer()
	f.throttled = false
	for lane := range f.waiters {
		f.wakeFirst(lane)
	}
	if f.hasWork() {
		f.d.notify(f)
	}
}

func (f *feed) stopTimer() {
	if f.reopen != nil {
		f.reopen.Stop()
		f.reopen = nil
	}
}

// available tells those who wait that a lane has work.
func (f *feed) available(lane string) {
	if !f.open() {
		return
	}
	f.wakeFirst(lane)
	f.nudge()
	f.d.notify(f)
}

// nudge wakes a waiter if there is something to do that no delivery will announce.
func (f *feed) nudge() {
	if f.open() && (len(f.arrived) > 0 && f.inFlight == 0 || f.hungry() || f.backlog && f.idle()) {
		f.wakeFirst(anyLane)
	}
}

func (f *feed) first(lane string) *waiter {
	if line := f.waiters[lane]; line != nil {
		return line.Front().Value.(*waiter)
	}
	return nil
}

// wakeFirst wakes one waiter, which passes on what it leaves.
func (f *feed) wakeFirst(lane string) {
	if w := f.first(lane); w != nil {
		w.wake.raise()
	}
}

func (f *feed) wakeAll() {
	for _, line := range f.waiters {
		for place := line.Front(); place != nil; place = place.Next() {
			place.Value.(*waiter).wake.raise()
		}
	}
}

func (f *feed) close() {
	f.stopTimer()
	f.queue.Close()
}
