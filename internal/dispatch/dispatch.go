// Package dispatch joins the ledger and the broker. It offers ready claims as
// messages, pulls them for waiting workers, has the ledger grant each lease,
// and sweeps up after time.
//
// JetStream delivers and the ledger has the last word: a message is only a
// hint that a claim may be ready. So everything here is in memory, and a new
// writer rebuilds it from the ledger.
package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

// Dispatcher serves claims for one term of a store.Writer.
type Dispatcher struct {
	Store *store.Writer

	broker *broker.Broker
	claims *broker.Claims
	log    hclog.Logger
	cache  ledger.Cache

	started       time.Time
	uptimeAtStart int64

	ctx      context.Context
	stop     context.CancelFunc
	draining chan struct{}
	drain    func()
	workers  sync.WaitGroup

	sweeper, plumber signal
	reaping          sync.Mutex

	// The rest follows the ledger, in commit order.
	mu          sync.Mutex
	catalog     *ledger.Catalog
	feeds       map[uint64]*feed // by consumer
	retired     []*feed
	rotation    map[string]int // by plugin: which consumer goes first next
	listeners   map[string]map[*listener]struct{}
	diagnosed   chan struct{} // closed and replaced at each diagnostic
	recataloged chan struct{} // likewise, at each new catalog
	dueAt       int64         // when a waiting claim is next due
	expiryAt    int64         // no lease runs out before this
	jobsPending bool
}

// Start empties the claim stream, gives live leases a fresh term, and offers
// the ledger's ready claims afresh.
func Start(ctx context.Context, writer *store.Writer, b *broker.Broker, log hclog.Logger) (*Dispatcher, error) {
	claims, err := b.ResetClaims(ctx)
	if err != nil {
		return nil, err
	}
	d := &Dispatcher{
		Store: writer, broker: b, claims: claims, log: log, started: time.Now(),
		draining: make(chan struct{}), sweeper: newSignal(), plumber: newSignal(),
		feeds: map[uint64]*feed{}, rotation: map[string]int{}, listeners: map[string]map[*listener]struct{}{},
		diagnosed: make(chan struct{}), recataloged: make(chan struct{}), dueAt: 1, jobsPending: true,
	}
	d.ctx, d.stop = context.WithCancel(context.Background())
	d.drain = sync.OnceFunc(func() { close(d.draining) })
	if err := d.recover(ctx); err != nil {
		d.Close()
		return nil, fmt.Errorf("recover the claims: %w", err)
	}
	d.workers.Go(d.sweep)
	d.workers.Go(d.plumb)
	return d, nil
}

func (d *Dispatcher) recover(ctx context.Context) error {
	var catalog *ledger.Catalog
	err := d.Update(ctx, func(l *ledger.Ledger) error {
		catalog, d.uptimeAtStart = l.Catalog(), l.Uptime()
		d.onCommit(l, func() { d.adopt(catalog) })
		return nil
	})
	if err != nil {
		return err
	}
	cursors := map[*feed]store.Key{}
	for _, f := range d.feeds {
		cursors[f] = nil
	}
	for len(cursors) > 0 && err == nil {
		var steps []func(*ledger.Ledger) error
		for f, cursor := range cursors {
			steps = append(steps, func(l *ledger.Ledger) error {
				if cursors[f] = l.RefreshLeases(f.num, cursor); cursors[f] == nil {
					delete(cursors, f)
					d.refill(l, f, false, minWindow)
					d.refill(l, f, true, 0)
				}
				return nil
			})
		}
		err = cmp.Or(d.UpdateEach(ctx, steps)...)
	}
	return err
}

// Drain ends every long poll and subscription, now and from now on.
func (d *Dispatcher) Drain() { d.drain() }

// Draining is closed once Drain has been called.
func (d *Dispatcher) Draining() <-chan struct{} { return d.draining }

// Close stops the dispatcher. Leases stay in the ledger for the next one.
func (d *Dispatcher) Close() {
	d.Drain()
	d.stop()
	d.workers.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.feeds {
		f.close()
	}
}

func (d *Dispatcher) clock() ledger.Clock {
	now := time.Now()
	return ledger.Clock{Now: now.UnixMilli(), Uptime: d.uptimeAtStart + now.Sub(d.started).Milliseconds()}
}

// Update runs fn on the ledger in a store update. When it returns, the
// dispatcher has acted on whatever fn did.
func (d *Dispatcher) Update(ctx context.Context, fn func(*ledger.Ledger) error) error {
	return d.Store.Update(ctx, d.transaction(fn))
}

// UpdateEach is Update for independent transactions that share one append.
func (d *Dispatcher) UpdateEach(ctx context.Context, fns []func(*ledger.Ledger) error) []error {
	updates := make([]func(*store.Tx) error, len(fns))
	for i, fn := range fns {
		updates[i] = d.transaction(fn)
	}
	return d.Store.UpdateEach(ctx, updates)
}

// UpdateTogether has the outcome of UpdateEach, for functions that may run
// twice. It first tries them as one transaction, which costs far less.
func (d *Dispatcher) UpdateTogether(ctx context.Context, fns []func(*ledger.Ledger) error) []error {
	var undone bool
	err := d.Store.Update(ctx, func(tx *store.Tx) error {
		undone = true // even by a panic
		err := d.transaction(func(l *ledger.Ledger) (err error) {
			for i := 0; i < len(fns) && err == nil; i++ {
				err = fns[i](l)
			}
			return err
		})(tx)
		undone = err != nil || tx.Err() != nil
		return err
	})
	if undone && len(fns) > 1 {
		return d.UpdateEach(ctx, fns)
	}
	return slices.Repeat([]error{err}, len(fns))
}

// View runs fn on the ledger without changing it.
func (d *Dispatcher) View(ctx context.Context, fn func(*ledger.Ledger) error) error {
	return d.Store.View(ctx, d.reading(fn))
}

func (d *Dispatcher) reading(fn func(*ledger.Ledger) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		_, err := ledger.Run(tx, d.clock(), &d.cache, fn)
		return err
	}
}

func (d *Dispatcher) transaction(fn func(*ledger.Ledger) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		effects, err := ledger.Run(tx, d.clock(), &d.cache, fn)
		if err != nil {
			return err
		}
		if tx.OnCommit(func() { d.apply(effects) }); tx.Err() == nil {
			tx.Expect(d.offerEarly(effects.Changes))
		}
		return nil
	}
}

// onCommit runs fn under the lock once the transaction commits, ahead of its effects.
func (d *Dispatcher) onCommit(l *ledger.Ledger, fn func()) {
	l.Tx().OnCommit(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		fn()
	})
}

func (d *Dispatcher) apply(effects *ledger.Effects) {
	for _, event := range effects.Diagnostics {
		d.publish(event)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if effects.Catalog != nil {
		d.adopt(effects.Catalog)
	}
	for _, change := range effects.Changes {
		if f := d.feeds[change.Consumer]; f != nil {
			f.follow(change)
		}
	}
	d.publishOffers(effects.Changes)
	if len(effects.Diagnostics) > 0 {
		close(d.diagnosed)
		d.diagnosed = make(chan struct{})
	}
	if effects.JobsPending {
		d.jobsPending = true
		d.sweeper.raise()
	}
	d.wakeBy(&d.dueAt, effects.DueAt)
}

// publish leaves the reason out of the log, since a plugin's error may quote a transcript.
func (d *Dispatcher) publish(event api.Diagnostic) {
	d.log.Warn("claim ended unprocessed", "event", event.Event, "consumer", hclog.Quote(event.ConsumerID), "work", event.WorkID)
	body, err := json.Marshal(event, api.Lenient)
	if err == nil {
		err = d.broker.PublishDiagnostic(event.Event, event.ConsumerID, body)
	}
	if err != nil {
		d.log.Warn("diagnostic not published", "error", err)
	}
}

// wakeBy brings one of the sweeper's times forward.
func (d *Dispatcher) wakeBy(alarm *int64, at int64) {
	if earliest := ledger.Earliest(*alarm, at); earliest != *alarm {
		*alarm = earliest
		d.sweeper.raise()
	}
}

// signal wakes one goroutine. Raising it again before that goroutine looks does nothing.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func milliseconds(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }
