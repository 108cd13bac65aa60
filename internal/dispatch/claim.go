package dispatch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

// deliveryPatience is how long past its own wait a request stays for work
// that the ledger already has. It covers one rebuild of a feed.
const deliveryPatience = stallAfter + 3*time.Second

var errUndelivered = api.Errorf(api.CodeUnavailable, "there is work, but the broker did not deliver it; try again")

// Claim leases up to the request's limit of a plugin's claims, waiting for
// the first as long as the request allows. Work that was confirmed before the
// call is never reported as absent.
func (d *Dispatcher) Claim(ctx context.Context, plugin string, request *api.ClaimRequest) ([]Parcel, error) {
	if err := ledger.CheckRequest(request); err != nil {
		return nil, err
	}
	w := newWaiter(plugin, request)
	deadline := time.Now().Add(milliseconds(min(request.WaitMs, api.MaxWaitMs)))
	serve := d.serveOffers
	if w.lane != anyLane {
		serve = d.serveLane
	}
	claims, err := serve(ctx, w, deadline)
	if len(claims) == 0 && cmp.Or(err, ctx.Err()) == nil {
		// "No work" must not rest on a sweep that is a moment late.
		if err = d.catchUp(); err == nil {
			claims, err = serve(ctx, w, time.Time{})
		}
	}

	d.mu.Lock()
	w.leave()
	if w.lane == anyLane || len(claims) > 0 || len(w.wake) > 0 || err != nil {
		w.passOn()
	}
	d.mu.Unlock()

	switch {
	case ctx.Err() != nil:
		d.giveBack(plugin, claims)
		return nil, context.Cause(ctx)
	case err == nil && len(claims) == 0:
		// Nor on a writer that has been deposed.
		err = d.View(ctx, func(*ledger.Ledger) error { return nil })
	}
	if err != nil {
		return nil, err
	}
	return d.parcels(claims, request.Inline), nil
}

// giveBack releases leases whose worker has hung up, so that they cost no attempt.
func (d *Dispatcher) giveBack(plugin string, claims []grant) {
	if len(claims) == 0 {
		return
	}
	d.report("releasing unsent claims", d.Update(d.ctx, func(l *ledger.Ledger) error {
		for _, granted := range claims {
			// A refusal means that the lease has ended some other way.
			_, _ = l.Ack(plugin, granted.claim.ClaimID, &api.Ack{Kind: api.AckDeferred})
		}
		return nil
	}))
}

// serveOffers leases the claims whose messages JetStream delivers.
func (d *Dispatcher) serveOffers(ctx context.Context, w *waiter, deadline time.Time) ([]grant, error) {
	var expected time.Time // by when messages on their way should be here
	for {
		overdue := !expected.IsZero() && time.Now().After(expected)
		d.mu.Lock()
		w.leave()
		if err := d.choose(w); err != nil {
			d.mu.Unlock()
			return nil, err
		}
		e, coming := w.plan(overdue)
		recataloged, busy := d.recataloged, len(e.offers)+len(e.refills) > 0
		if len(e.offers) > 0 {
			d.served(w, e.offers[len(e.offers)-1].feed)
			w.passOn()
		} else if !busy {
			w.join()
		}
		d.mu.Unlock()

		until := deadline
		switch {
		case busy:
			if claims, err := d.lease(w, e); len(claims) > 0 || cmp.Or(err, ctx.Err()) != nil {
				return claims, err
			}
			expected = time.Time{}
			continue
		case overdue && d.undelivered(w):
			return nil, errUndelivered
		case !coming:
			expected = time.Time{}
		case expected.IsZero():
			expected = time.Now().Add(deliveryPatience)
			fallthrough
		default:
			until = expected
		}
		if !coming && !time.Now().Before(deadline) || !d.await(ctx, w.wake, recataloged, until) {
			return nil, nil
		}
	}
}

func (d *Dispatcher) undelivered(w *waiter) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(w.feeds, func(f *feed) bool { return f.open() && f.inFlight > 0 })
}

// await waits for a reason to look again, and returns false if the request is to end instead.
func (d *Dispatcher) await(ctx context.Context, wake, other <-chan struct{}, until time.Time) bool {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-wake:
	case <-other:
	case <-timer.C:
	case <-d.draining:
		return false
	case <-ctx.Done():
		return false
	}
	return true
}

// lease takes an errand to the ledger.
func (d *Dispatcher) lease(w *waiter, e errand) ([]grant, error) {
	g := grants{request: w.request, granted: make([]grant, 0, len(e.offers))}
	// The offers are in this request's hands, so it goes on even if its caller has gone.
	err := d.Update(d.ctx, func(l *ledger.Ledger) error {
		verdicts := make([]ledger.Verdict, len(e.offers))
		for i, o := range e.offers {
			verdicts[i] = g.ask(l, o.feed, o.ref)
		}
		d.onCommit(l, func() {
			putBack := map[*feed][]offer{}
			for i, o := range e.offers {
				if verdicts[i] == ledger.Throttled {
					putBack[o.feed] = append(putBack[o.feed], o)
				} else {
					o.resolve(verdicts[i])
				}
			}
			for f, offers := range putBack {
				f.arrived = append(offers, f.arrived...)
			}
			g.throttleFeeds()
		})
		for _, r := range e.refills {
			d.refill(l, r.feed, r.backlog, r.count)
		}
		return nil
	})
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, o := range e.offers {
			o.resolve(ledger.Refused)
			o.feed.behind, o.feed.backlog = true, true
		}
		return nil, err
	}
	return g.granted, nil
}

// serveLane leases from the ledger's index, since a pull consumer cannot pick
// a lane. The claims' messages are dropped when they are next pulled.
func (d *Dispatcher) serveLane(ctx context.Context, w *waiter, deadline time.Time) ([]grant, error) {
	for {
		d.mu.Lock()
		w.leave()
		err := d.choose(w)
		w.join() // before looking, so that nothing slips in between
		recataloged := d.recataloged
		feeds := slices.DeleteFunc(slices.Clone(w.feeds), func(f *feed) bool { return !f.open() })
		d.mu.Unlock()

		g := grants{request: w.request}
		for indexed := false; !indexed && err == nil; {
			err = d.Update(ctx, func(l *ledger.Ledger) error {
				if indexed = !slices.ContainsFunc(feeds, func(f *feed) bool { return !l.IndexLanes(f.num) }); indexed {
					d.leaseLane(l, w, feeds, &g)
				}
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
		if len(g.granted) > 0 || !time.Now().Before(deadline) || !d.await(ctx, w.wake, recataloged, deadline) {
			return g.granted, nil
		}
	}
}

func (d *Dispatcher) leaseLane(l *ledger.Ledger, w *waiter, feeds []*feed, g *grants) {
	var last *feed
	for len(feeds) > 0 && len(g.granted) < w.limit && l.Tx().Err() == nil {
		f := feeds[0]
		feeds = feeds[1:]
		if ref, found := l.NextInLane(f.num, w.lane); found && g.ask(l, f, ref) != ledger.Throttled {
			feeds, last = append(feeds, f), f
		}
	}
	d.onCommit(l, func() {
		if g.throttleFeeds(); last != nil {
			d.served(w, last)
		}
	})
}
