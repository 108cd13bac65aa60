package store

import (
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// fullGroup is the size at which a group takes no further updates.
	fullGroup = 4 << 20
	// ripeGroup is the running time after which a group goes as soon as the journal is free. Were it to take
	// all who wait, they would stay in step, and the updates, the sync and the answers would never overlap.
	ripeGroup = time.Millisecond
	heartbeat = 500 * time.Millisecond
)

// sealed is a group that takes no more updates, on its way to the journal.
type sealed struct {
	requests []*request
	batch    *pebble.Batch
	hooks    []func()
	err      error
	// opaque says that no update may run until the group is in Pebble.
	opaque bool
}

// run does the updates of one group while the group before it is being synced.
// No timer gathers a group: it is whatever arrived during that sync.
func (w *Writer) run() {
	var beats <-chan time.Time
	if !w.store.broker.Alone() {
		beats = time.Tick(heartbeat)
	}
	toCommit, committed := make(chan sealed), make(chan struct{}, 1)
	defer close(toCommit)
	w.workers.Go(func() {
		for group := range toCommit {
			w.commit(group)
			committed <- struct{}{}
		}
	})

	var open []*request
	for {
		if len(open) == 0 {
			w.group.settle()
			select {
			case first := <-w.requests:
				open = w.joinExpected(w.join(open, first))
			case <-beats:
			case <-w.ctx.Done():
				return
			}
		}
		group := w.seal(w.joinWaiting(open))
		toCommit <- group
		if open = nil; group.opaque {
			<-committed
		} else {
			open = w.joinUntil(committed)
		}
	}
}

// join runs a request's updates in the open group.
func (w *Writer) join(open []*request, r *request) []*request {
	if len(open) == 0 {
		w.group.refusal = w.store.disk.check(floorBytes)
	}
	began := time.Now()
	for i, update := range r.updates {
		if r.errs[i] = errStopped; r.restores || !w.closed.Load() {
			r.errs[i] = w.group.update(update)
		}
	}
	w.busy += time.Since(began)
	return append(open, r)
}

// admitting is where requests come from, or nil once the open group is full.
func (w *Writer) admitting() <-chan *request {
	if w.group.size >= fullGroup {
		return nil
	}
	return w.requests
}

// joinExpected lets the requests that a group has set off share its sync.
func (w *Writer) joinExpected(open []*request) []*request {
	if w.group.expected == 0 {
		return open
	}
	overdue := time.After(ripeGroup)
	for len(open) <= w.group.expected && w.busy < ripeGroup {
		select {
		case r := <-w.admitting():
			open = w.join(open, r)
		case <-overdue:
			return open
		}
	}
	return open
}

func (w *Writer) joinWaiting(open []*request) []*request {
	if w.busy < ripeGroup {
		runtime.Gosched() // callers that woke together join together
	}
	for w.busy < ripeGroup {
		select {
		case r := <-w.admitting():
			open = w.join(open, r)
		default:
			return open
		}
	}
	return open
}

func (w *Writer) joinUntil(done <-chan struct{}) (open []*request) {
	for {
		select {
		case r := <-w.admitting():
			open = w.join(open, r)
		case <-done:
			return open
		}
	}
}

func (w *Writer) seal(requests []*request) sealed {
	w.busy = 0
	group := sealed{requests: requests, batch: w.store.db.NewBatchWithSize(w.group.batchBytes())}
	group.hooks, group.opaque, group.err = w.group.close(group.batch)
	return group
}

// commit answers even the updates that failed or wrote nothing only after the
// append, since what they saw rests on the others. For the same reason, no
// group follows one that failed.
func (w *Writer) commit(group sealed) {
	if w.ctx.Err() != nil {
		group.err = errStopped
	}
	err := w.flushObserved(group)
	if err != nil {
		w.end(err)
	}
	for _, r := range group.requests {
		if err != nil {
			r.fail(err)
		}
		close(r.done)
	}
}

func (w *Writer) flush(group sealed) error {
	defer group.batch.Close()
	err := group.err
	if err == nil && (!group.batch.Empty() || !w.store.broker.Alone()) {
		err = w.store.commit(group.batch)
	}
	if err != nil {
		return err
	}
	for _, hook := range group.hooks {
		hook()
	}
	return nil
}
