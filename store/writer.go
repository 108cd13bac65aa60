package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/postlude-dev/postlude/api"
)

var errStopped = api.Errorf(api.CodeUnavailable, "the gateway is not accepting changes at the moment; try again")

// Writer is one term in the writer's role. It is safe for concurrent use.
// Once the term is over, every call answers UNAVAILABLE.
type Writer struct {
	store    *Store
	group    *group
	busy     time.Duration // how long the open group has run
	term     uint64
	requests chan *request
	content  contentState
	upkeep   sync.Mutex  // held while files and objects must stay as they are
	closed   atomic.Bool // to all but a restore
	observer atomic.Pointer[Observer]

	ctx     context.Context // ends with the term
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	viewers sync.RWMutex
}

type request struct {
	updates []func(*Tx) error
	errs    []error
	done    chan struct{}

	restores bool
}

// takeOver wins the role with a fenced append, or fails.
func (s *Store) takeOver() (*Writer, error) {
	w := &Writer{store: s, group: newGroup(s.db, &s.heaps), requests: make(chan *request)}
	err := w.group.update(func(tx *Tx) error {
		w.term = loadRole(tx).Term + 1
		tx.Save(Table(tableTerm), &role{Term: w.term, Writer: s.name})
		abandonUploads(tx)
		undoRestore(tx)
		return nil
	})
	if err := errors.Join(err, w.flush(w.seal(nil))); err != nil {
		return nil, err
	}
	w.group.settle()
	s.heard.Store(new(Heard))
	w.ctx, w.end = context.WithCancelCause(context.Background())
	w.workers.Go(w.run)
	w.workers.Go(w.maintain)
	return w, nil
}

// Update runs fn in a transaction, and returns once its changes are on disk
// and visible. If fn fails, it leaves nothing behind. fn runs on the writer's
// one goroutine, so it must not block.
//
// The context bounds only the wait for a turn. After OUTCOME_UNKNOWN the
// changes may or may not have been made.
func (w *Writer) Update(ctx context.Context, fn func(*Tx) error) error {
	return w.UpdateEach(ctx, []func(*Tx) error{fn})[0]
}

// UpdateEach is Update for several independent transactions, which run in
// order and share one append. It returns an error or nil for each.
func (w *Writer) UpdateEach(ctx context.Context, updates []func(*Tx) error) []error {
	return w.submit(ctx, &request{updates: updates})
}

func (w *Writer) submit(ctx context.Context, r *request) []error {
	r.errs, r.done = make([]error, len(r.updates)), make(chan struct{})
	select {
	case w.requests <- r:
		<-r.done
	case <-ctx.Done():
		r.fail(ctx.Err())
	case <-w.ctx.Done():
		r.fail(errStopped)
	}
	return r.errs
}

func (r *request) fail(err error) {
	for i := range r.errs {
		r.errs[i] = err
	}
}

// View runs fn on a consistent state that holds every update that returned before the call.
func (w *Writer) View(ctx context.Context, fn func(*Tx) error) error {
	if !w.store.broker.Alone() {
		// Only an append proves that no other writer has taken over.
		if err := w.Update(ctx, func(*Tx) error { return nil }); err != nil {
			return errStopped
		}
	}
	return w.Peek(fn)
}

// Peek is View without the proof: a writer that has been deposed and does not
// yet know it gives old rows. Use it for what never changes, or ahead of an
// Update or View that the answer depends on.
func (w *Writer) Peek(fn func(*Tx) error) error {
	w.viewers.RLock()
	defer w.viewers.RUnlock()
	if w.ctx.Err() != nil || w.closed.Load() {
		return errStopped
	}
	return w.store.view(fn)
}

// Lacks reports whether a row is surely absent, far more cheaply than a Peek would.
func (w *Writer) Lacks(key Key) bool {
	w.viewers.RLock()
	defer w.viewers.RUnlock()
	if w.ctx.Err() != nil {
		return false
	}
	_, found, err := w.store.db.Get(key)
	if err == nil {
		_ = found.Close() // it only releases the value
	}
	return errors.Is(err, pebble.ErrNotFound)
}

// Done is closed when the term is over.
func (w *Writer) Done() <-chan struct{} { return w.ctx.Done() }

// Err says why the term is over.
func (w *Writer) Err() error { return context.Cause(w.ctx) }

// WithinTerm returns a context that also ends with the term.
func (w *Writer) WithinTerm(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(w.ctx, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// Term numbers this term. No other has the same.
func (w *Writer) Term() uint64 { return w.term }

// Resign tells the other gateways to take over at once. Close must follow.
func (w *Writer) Resign(ctx context.Context) error {
	return w.Update(ctx, func(tx *Tx) error {
		tx.Save(Table(tableTerm), &role{Term: w.term, Writer: w.store.name, Resigned: true})
		w.closed.Store(true)
		return nil
	})
}

// Close ends the term and waits for the work in hand. Closing twice is safe.
func (w *Writer) Close() {
	w.end(errStopped)
	w.workers.Wait()
	w.viewers.Lock()
	defer w.viewers.Unlock()
	w.upkeep.Lock()
	defer w.upkeep.Unlock()
}
