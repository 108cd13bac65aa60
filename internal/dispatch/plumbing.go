package dispatch

import (
	"container/list"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/pack"
)

const (
	plumbingCadence = 500 * time.Millisecond
	parallelRepairs = 32
	// ackSlack lets a redelivery find the ledger's lease already over.
	ackSlack = 40 * time.Millisecond
	// stallAfter is how long offers may stay away from an open pull before they count as lost.
	stallAfter = 2 * time.Second
)

// adopt brings the feeds in line with a catalog.
func (d *Dispatcher) adopt(catalog *ledger.Catalog) {
	d.catalog = catalog
	feeds := make(map[uint64]*feed, len(catalog.Consumers))
	for _, consumer := range catalog.Consumers {
		f := d.feeds[consumer.Num]
		if f == nil {
			f = d.newFeed(consumer)
		}
		wasOpen := f.open()
		if f.consumer, feeds[f.num] = consumer, f; !wasOpen {
			f.unthrottle()
		}
	}
	for num, f := range d.feeds {
		if feeds[num] == nil {
			f.close()
			d.retired = append(d.retired, f)
		}
	}
	d.feeds = feeds
	close(d.recataloged)
	d.recataloged = make(chan struct{})
	d.plumber.raise()
	d.sweeper.raise()
}

func (d *Dispatcher) newFeed(consumer *ledger.Consumer) *feed {
	f := &feed{
		d: d, num: consumer.Num, consumer: consumer,
		offered: map[uint64]bool{}, leases: map[uint64]*lease{}, waiters: map[string]*list.List{},
	}
	f.queue = d.claims.Queue(consumer.Declared.ID, f.receive, d.exhausted)
	return f
}

// exhausted acts on a max-deliver advisory. A claim is dead only if the
// ledger's own count agrees; otherwise it is offered again.
func (d *Dispatcher) exhausted(body []byte) {
	var refs bundle
	if pack.Decode(body, &refs) == nil {
		d.report("dead-lettering", d.Update(d.ctx, func(l *ledger.Ledger) error { l.Reap(refs...); return nil }))
	}
}

// plumb keeps JetStream's consumers as the feeds need them, until the dispatcher stops.
func (d *Dispatcher) plumb() {
	tick := time.NewTicker(plumbingCadence)
	defer tick.Stop()
	for {
		retired, repairs := d.inspect()
		for _, f := range retired { // first, since a new consumer may have the id of one
			f.queue.Clear(d.ctx)
		}
		var repairing errgroup.Group
		repairing.SetLimit(parallelRepairs)
		for _, repair := range repairs {
			repairing.Go(repair)
		}
		d.report("claim stream upkeep", repairing.Wait())
		select {
		case <-tick.C:
		case <-d.plumber:
		case <-d.ctx.Done():
			return
		}
	}
}

// inspect returns the work that needs the broker's answer, to be done without the lock.
func (d *Dispatcher) inspect() (retired []*feed, repairs []func() error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	retired, d.retired = d.retired, nil
	for _, f := range d.feeds {
		limits := f.consumer.Limits
		terms := broker.Terms{AckWait: milliseconds(limits.LeaseMs) + ackSlack, MaxDeliver: int(min(limits.MaxAttempts, math.MaxInt32))}
		if f.credit > 0 && f.inFlight > 0 && time.Since(f.progressAt) > stallAfter {
			d.log.Warn("the claim stream lost offers; making them again", "offers", f.inFlight)
			f.terms = broker.Terms{}
			repairs = append(repairs, func() error { return f.rebuild(terms) })
		} else if f.terms != terms {
			repairs = append(repairs, func() error { return f.configure(terms) })
		}
		for _, held := range f.leases {
			f.keepAlive(held, f.terms.AckWait/2)
		}
	}
	return retired, repairs
}

func (f *feed) configure(terms broker.Terms) error {
	if err := f.queue.Configure(f.d.ctx, terms); err != nil {
		f.d.log.Debug("pull consumer refused; rebuilding", "error", err)
		return f.rebuild(terms)
	}
	f.d.mu.Lock()
	defer f.d.mu.Unlock()
	f.terms = terms
	f.publish()
	f.pull()
	return nil
}

// rebuild starts a feed's messages afresh. Leases go on without theirs.
func (f *feed) rebuild(terms broker.Terms) error {
	f.queue.Clear(f.d.ctx)
	if err := f.queue.Configure(f.d.ctx, terms); err != nil {
		return err
	}
	f.d.mu.Lock()
	defer f.d.mu.Unlock()
	clear(f.offered)
	f.terms, f.unsent, f.arrived, f.inFlight, f.credit, f.behind, f.backlog = terms, nil, nil, 0, 0, true, true
	for _, held := range f.leases {
		held.carrier = nil
	}
	f.wakeAll()
	return nil
}

// report logs a background failure, unless it only says that the term is over.
func (d *Dispatcher) report(what string, err error) {
	if err != nil && d.ctx.Err() == nil && d.Store.Err() == nil {
		d.log.Error(what+" failed and will be tried again", "error", err)
	}
}
