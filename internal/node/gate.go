package node

import (
	"sync"
	"time"
)

// gate counts requests in progress, and can be shut to new ones.
type gate struct {
	mu      sync.Mutex
	inside  int
	emptied chan struct{} // made when the gate is shut
}

func (g *gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.emptied == nil {
		g.inside++
	}
	return g.emptied == nil
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside--; g.inside == 0 && g.emptied != nil {
		close(g.emptied)
	}
}

// shut admits nobody more, and reports whether those inside left in time.
func (g *gate) shut(patience time.Duration) bool {
	g.mu.Lock()
	if g.emptied == nil {
		if g.emptied = make(chan struct{}); g.inside == 0 {
			close(g.emptied)
		}
	}
	g.mu.Unlock()
	select {
	case <-g.emptied:
		return true
	case <-time.After(patience):
		return false
	}
}
