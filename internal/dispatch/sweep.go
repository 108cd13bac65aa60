package dispatch

import (
	"cmp"
	"time"

	"github.com/postlude-dev/postlude/ledger"
)

const (
	// redeliveryGraceMs lets JetStream report a lapsed lease before the sweep reaps it.
	redeliveryGraceMs = 150
	reapStep          = 250
	failurePause      = time.Second
)

// sweep does what time makes due, a step at a time, until the dispatcher stops.
func (d *Dispatcher) sweep() {
	var lastSweep time.Time
	for d.ctx.Err() == nil {
		d.mu.Lock()
		alarm, jobs := d.dueAt, d.jobsPending
		if d.expiryAt != 0 {
			alarm = ledger.Earliest(alarm, d.expiryAt+redeliveryGraceMs)
		}
		next := lastSweep.Add(milliseconds(d.catalog.Runtime.Claims.SweepCadenceMs))
		d.mu.Unlock()

		var errs [3]error
		now := time.Now()
		if alarm != 0 && alarm <= now.UnixMilli() {
			errs[0] = d.catchUp()
		}
		if jobs {
			errs[1] = d.advanceJob()
		}
		if !next.After(now) {
			errs[2] = d.Update(d.ctx, func(l *ledger.Ledger) error {
				if !l.Sweep() {
					lastSweep = now
				}
				return nil
			})
		}

		wait := time.Until(next)
		if err := cmp.Or(errs[:]...); err != nil {
			d.report("the sweep", err)
			wait = failurePause
		} else if jobs {
			continue
		} else if alarm != 0 {
			wait = min(wait, time.Until(time.UnixMilli(alarm)))
		}
		select {
		case <-time.After(wait):
		case <-d.sweeper:
		case <-d.ctx.Done():
		}
	}
}

func (d *Dispatcher) advanceJob() error {
	return d.Update(d.ctx, func(l *ledger.Ledger) error {
		more := l.AdvanceJob()
		d.onCommit(l, func() { d.jobsPending = more })
		return nil
	})
}

// catchUp takes one step of reaping lapsed leases and admitting claims whose
// time has come. A claim request calls it too, so that it never lags the clock.
func (d *Dispatcher) catchUp() error {
	if !d.due(time.Now().UnixMilli()) {
		return nil
	}
	d.reaping.Lock()
	defer d.reaping.Unlock()
	if !d.due(time.Now().UnixMilli()) {
		return nil
	}
	return d.Update(d.ctx, func(l *ledger.Ledger) error {
		lapsed, scanned := d.lapsed(l.Now())
		l.Reap(lapsed...)
		nextDue := l.AdmitDue()
		d.onCommit(l, func() { d.dueAt = nextDue })
		if scanned {
			d.onCommit(l, func() { d.resetExpiry(lapsed) })
		}
		return nil
	})
}

func (d *Dispatcher) due(now int64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := ledger.Earliest(d.dueAt, d.expiryAt)
	return at != 0 && at <= now
}

// lapsed returns one step's worth of leases that have run out, if any can have.
func (d *Dispatcher) lapsed(now int64) (refs []ledger.Ref, scanned bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.expiryAt == 0 || d.expiryAt > now {
		return nil, false
	}
	for _, f := range d.feeds {
		for _, held := range f.leases {
			if held.expiresAt <= now && len(refs) < reapStep {
				refs = append(refs, held.ref)
			}
		}
	}
	return refs, true
}

// resetExpiry finds the next lease to run out.
func (d *Dispatcher) resetExpiry(reaped []ledger.Ref) {
	d.expiryAt = 0
	if len(reaped) > 0 {
		// Their LeaseEnded has yet to be applied. Looking once more is cheaper than telling them apart.
		d.expiryAt = 1
		return
	}
	for _, f := range d.feeds {
		for _, held := range f.leases {
			d.expiryAt = ledger.Earliest(d.expiryAt, held.expiresAt)
		}
	}
}
