package dispatch

import "github.com/postlude-dev/postlude/ledger"

// Catalog returns the catalog as last committed, and a channel that the next one closes.
func (d *Dispatcher) Catalog() (*ledger.Catalog, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.catalog, d.recataloged
}
