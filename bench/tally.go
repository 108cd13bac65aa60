package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

var epoch = time.Now()

// now is in milliseconds, and never zero.
func now() float64 { return 1 + time.Since(epoch).Seconds()*1000 }

// tally checks that each consumer handles each session of a round, and keeps the times.
// Those are milliseconds on any one clock.
type tally struct {
	first, sessions int
	fail            func(error)
	complete        chan struct{}

	mu        sync.Mutex
	sentAt    []float64
	handledAt [][consumers]float64
	missing   int
}

func newTally(first, sessions int, fail func(error)) *tally {
	return &tally{
		first: first, sessions: sessions, fail: fail, complete: make(chan struct{}),
		sentAt: make([]float64, sessions), handledAt: make([][consumers]float64, sessions), missing: sessions * consumers,
	}
}

// span lists up to count of the round's sessions, after skipping some.
func (t *tally) span(skip, count int) (sessions []int) {
	for i := skip; i < min(skip+count, t.sessions); i++ {
		sessions = append(sessions, t.first+i)
	}
	return sessions
}

func (t *tally) sent(at float64, sessions ...int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, session := range sessions {
		t.sentAt[session-t.first] = at
	}
}

// handle is every system's handler. It gets the transcript in any number of pieces.
func (t *tally) handle(consumer, session int, pieces ...string) {
	rest, right := transcript(session), true
	for i := 0; right && i < len(pieces); i++ {
		rest, right = strings.CutPrefix(rest, pieces[i])
	}
	if !right || rest != "" {
		t.fail(fmt.Errorf("%s got the wrong transcript for session %d", consumerName(consumer), session))
		return
	}
	t.handled(now(), consumer, session)
}

// handled counts a claim once, however often it is delivered.
func (t *tally) handled(at float64, consumer, session int) {
	if session < t.first || session >= t.first+t.sessions {
		t.fail(fmt.Errorf("%s got session %d, which is not of this round", consumerName(consumer), session))
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if slot := &t.handledAt[session-t.first][consumer]; *slot == 0 {
		*slot = at
		if t.missing--; t.missing == 0 {
			close(t.complete)
		}
	}
}

// await returns when every claim has been handled. It gives up once none has been for that long.
func (t *tally) await(ctx context.Context, patience time.Duration) error {
	for before := -1; ; {
		t.mu.Lock()
		missing := t.missing
		t.mu.Unlock()
		if missing == before {
			return fmt.Errorf("%d of %d claims were never handled", missing, t.sessions*consumers)
		}
		select {
		case <-t.complete:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(patience):
			before = missing
		}
	}
}

// waits lists each claim's time from the call that ended its session to its handler.
func (t *tally) waits() (ms []float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, handled := range t.handledAt {
		for _, at := range handled {
			ms = append(ms, at-t.sentAt[i])
		}
	}
	return ms
}
