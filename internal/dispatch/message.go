package dispatch

import (
	"slices"
	"time"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/pack"
)

// maxBundle is the most offers that one message holds.
const maxBundle = 64

// bundle is the body of a message: claims of one consumer and lane.
type bundle []ledger.Ref

func (b *bundle) Fields(c *pack.Codec) {
	pack.List(c, (*[]ledger.Ref)(b), func(c *pack.Codec, ref *ledger.Ref) { ref.Fields(c) })
}

// message is a delivered bundle.
type message struct {
	delivery broker.Delivery
	touched  time.Time // when its AckWait began
	needed   int       // by its offers that wait, and by the leases that it carries
}

// offer is one claim of a delivered message.
type offer struct {
	feed    *feed
	ref     ledger.Ref
	message *message
}

// offer has a claim go out with the next publish, unless it is on offer.
func (f *feed) offer(claim ledger.Offer) {
	if _, has := f.offered[claim.Work]; has {
		return
	}
	if f.inFlight++; f.inFlight == 1 {
		f.progressAt = time.Now()
	}
	f.offered[claim.Work] = false
	f.unsent = append(f.unsent, claim)
}

// offerEarly sends new claims to waiting workers while their transaction is still open, and
// returns to how many. A lease comes no earlier in the journal, so none is answered before it.
func (d *Dispatcher) offerEarly(changes []ledger.Change) (workers int) {
	if !slices.ContainsFunc(changes, func(change ledger.Change) bool { return change.New }) {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	woken := map[*waiter]bool{}
	for _, change := range changes {
		f := d.feeds[change.Consumer]
		if f != nil && change.New && change.Kind == ledger.BecameReady && f.wanted > 0 && !f.behind && len(f.offered) < f.window() {
			if f.offer(change.Offer); f.open() {
				woken[f.first(anyLane)] = true
			}
		}
	}
	d.publishOffers(changes)
	return len(woken)
}

func (d *Dispatcher) publishOffers(changes []ledger.Change) {
	for _, change := range changes {
		if f := d.feeds[change.Consumer]; f != nil && change.Kind == ledger.BecameReady {
			f.publish()
		}
	}
}

// publish sends the unsent offers, in order, once the stream is there. Each has
// a message to itself unless workers claim in bulk: then neighbours in a lane share one.
func (f *feed) publish() {
	if !f.configured() {
		return
	}
	var refs bundle
	for i, claim := range f.unsent {
		refs = append(refs, claim.Ref)
		if len(refs) >= min(f.appetite/4, maxBundle) || i+1 == len(f.unsent) || f.unsent[i+1].Lane != claim.Lane {
			f.queue.Offer(claim.Lane, pack.Encode(&refs))
			refs = refs[:0]
		}
	}
	f.unsent = f.unsent[:0]
}

// pull asks JetStream for a message for each claim that the waiters want.
func (f *feed) pull() {
	missing := min(f.wanted, broker.MaxPull) - f.credit - len(f.arrived)
	if missing <= 0 || !f.open() || !f.configured() {
		return
	}
	if f.credit == 0 {
		f.progressAt = time.Now()
	}
	f.credit += missing
	f.queue.Pull(missing)
}

// receive takes new offers, or the redelivery of a message whose leases have lapsed.
func (f *feed) receive(delivery broker.Delivery) {
	var refs bundle
	err := pack.Decode(delivery.Body, &refs)
	m := &message{delivery: delivery, touched: time.Now(), needed: len(refs)}
	f.d.mu.Lock()
	defer f.d.mu.Unlock()
	f.credit, f.progressAt = max(f.credit-1, 0), m.touched
	if err != nil || len(refs) == 0 || refs[0].Consumer != f.num {
		f.queue.Ack(delivery) // left by an earlier consumer with this id
		f.pull()
		return
	}
	for _, ref := range refs {
		f.land(ref)
		f.offered[ref.Work] = true
		f.arrived = append(f.arrived, offer{f, ref, m})
	}
	if w := f.first(anyLane); w != nil && (f.inFlight == 0 || f.credit == 0 || len(f.arrived)*len(w.feeds) >= w.target) {
		w.wake.raise()
	}
}

// land stops waiting for a claim's offer.
func (f *feed) land(ref ledger.Ref) {
	if arrived, has := f.offered[ref.Work]; has && !arrived {
		f.inFlight--
	}
}

// resolve acts on the ledger's decision about an offer.
func (o offer) resolve(verdict ledger.Verdict) {
	f := o.feed
	f.land(o.ref) // a rebuild may have offered it again meanwhile
	delete(f.offered, o.ref.Work)
	if verdict == ledger.Refused {
		f.release(o.message)
	} else {
		f.lease(o.ref).carrier = o.message
	}
}

// release acks a message once none of its claims needs it.
func (f *feed) release(m *message) {
	if m.needed--; m.needed == 0 {
		f.queue.Ack(m.delivery)
	}
}

// keepAlive restarts the AckWait of a lease that would outlast it, unless that began within fresh.
func (f *feed) keepAlive(held *lease, fresh time.Duration) {
	m := held.carrier
	if m != nil && held.expiresAt >= m.touched.Add(f.terms.AckWait).UnixMilli() && time.Since(m.touched) > fresh {
		m.touched = time.Now()
		f.queue.InProgress(m.delivery)
	}
}
