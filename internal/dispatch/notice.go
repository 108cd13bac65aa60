package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

// listener gathers the effect kinds that have had work since it last looked,
// so a slow one holds nobody up and misses nothing.
type listener struct {
	effectKind string // or "" for all
	kinds      map[string]bool
	wake       signal
}

func (l *listener) note(f *feed) {
	if kind := f.consumer.Declared.EffectKind; f.open() && (l.effectKind == "" || l.effectKind == kind) {
		l.kinds[kind] = true
		l.wake.raise()
	}
}

func (d *Dispatcher) notify(f *feed) {
	for l := range d.listeners[f.consumer.Declared.Plugin] {
		l.note(f)
	}
}

// Notices calls send at once, whenever work becomes available to a plugin,
// and otherwise with no notices after each quiet spell.
func (d *Dispatcher) Notices(ctx context.Context, plugin, effectKind string, quiet time.Duration, send func([]api.Notice) error) error {
	l := &listener{effectKind: effectKind, kinds: map[string]bool{}, wake: newSignal()}
	if err := d.listen(plugin, l); err != nil {
		return err
	}
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.listeners[plugin], l)
	}()
	for {
		var notices []api.Notice
		d.mu.Lock()
		for _, kind := range slices.Sorted(maps.Keys(l.kinds)) {
			notices = append(notices, api.Notice{EffectKind: kind})
		}
		clear(l.kinds)
		d.mu.Unlock()
		if err := send(notices); err != nil || !d.await(ctx, l.wake, nil, time.Now().Add(quiet)) {
			return err
		}
	}
}

func (d *Dispatcher) listen(plugin string, l *listener) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := newWaiter(plugin, &api.ClaimRequest{EffectKind: l.effectKind})
	if err := d.choose(w); err != nil {
		return err
	}
	for _, f := range w.feeds {
		if f.hasWork() {
			l.note(f)
		}
	}
	if d.listeners[plugin] == nil {
		d.listeners[plugin] = map[*listener]struct{}{}
	}
	d.listeners[plugin][l] = struct{}{}
	return nil
}

// Diagnostics lists events, a plugin's own or with "" all, waiting for one as long as the query allows.
func (d *Dispatcher) Diagnostics(ctx context.Context, plugin string, query api.DiagnosticQuery) (list api.Diagnostics, err error) {
	if err := api.CheckAmount("waitMs", query.WaitMs); err != nil {
		return list, err
	}
	deadline := time.Now().Add(milliseconds(min(query.WaitMs, api.MaxWaitMs)))
	for {
		d.mu.Lock()
		diagnosed := d.diagnosed
		d.mu.Unlock()
		err = d.View(ctx, func(l *ledger.Ledger) (err error) {
			list, err = l.Diagnostics(plugin, query.Page)
			return err
		})
		if err != nil || len(list.Events) > 0 || list.Missed || !time.Now().Before(deadline) || !d.await(ctx, diagnosed, nil, deadline) {
			return list, err
		}
		query.After = list.Next
	}
}
