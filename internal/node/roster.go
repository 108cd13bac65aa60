package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/internal/pause"
)

const (
	presenceTopic   = "presence"
	presenceCadence = 500 * time.Millisecond
	// A gateway is down after missedAfter without a word, and no longer listed after forgetAfter.
	missedAfter = 2 * time.Second
	forgetAfter = time.Hour
)

// presence is what each gateway keeps telling the others.
type presence struct {
	Node    api.Node
	Seeding bool
}

// roster is the last word of each other gateway.
type roster struct {
	mu    sync.Mutex
	heard map[string]presence
}

func (r *roster) note(p presence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.heard == nil {
		r.heard = map[string]presence{}
	}
	r.heard[p.Node.Name] = p
	maps.DeleteFunc(r.heard, func(_ string, p presence) bool { return p.age() > forgetAfter })
}

func (r *roster) all() map[string]presence {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.heard)
}

func (p presence) age() time.Duration { return time.Since(time.UnixMilli(p.Node.LastSeenAt)) }

// seeding reports whether a gateway is about to give the cluster its data.
func (r *roster) seeding() bool { return r.has(func(p presence) bool { return p.Seeding }) }

// has reports whether a gateway that is up matches.
func (r *roster) has(matches func(presence) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.heard {
		if matches(p) && p.age() < missedAfter {
			return true
		}
	}
	return false
}

// attend listens to the other gateways and reports to them, until the context ends.
func (c *core) attend(ctx context.Context, b *broker.Broker) error {
	if b.Alone() {
		return nil
	}
	n := c.node
	stop, err := b.Handle(presenceTopic, func(body []byte) []byte {
		var p presence
		if json.Unmarshal(body, &p) == nil && p.Node.Name != n.name {
			applied := n.describe().Applied
			p.Node.Lag, p.Node.LastSeenAt = applied-min(applied, p.Node.Applied), time.Now().UnixMilli()
			n.roster.note(p)
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.background.Go(func() {
		defer stop()
		for wait := time.Duration(0); pause.For(ctx, wait); {
			p := presence{Node: n.describe(), Seeding: n.seeding.Load()}
			if wait = presenceCadence; p.Seeding {
				wait = handoverPoll // the others must hear of it before they serve anything
			}
			if body, err := json.Marshal(p); err == nil {
				_ = b.Broadcast(presenceTopic, body) // the next one may get through
			}
		}
	})
	return nil
}

func (n *Node) describe() api.Node {
	n.inspecting.Lock()
	defer n.inspecting.Unlock()
	self := api.Node{Name: n.name, Role: api.NodeJoining, Address: n.address, LastSeenAt: time.Now().UnixMilli()}
	c := n.core.Load()
	if c == nil {
		return self
	}
	self.Applied, _ = c.store.Applied() // a Pebble that cannot be read shows as having nothing
	self.DiskFree, self.DiskFull = c.store.Disk()
	if c.term.Load() != nil {
		self.Role = api.NodeWriter
	} else if c.store.Heard().Alive() {
		self.Role = api.NodeFollower
	}
	return self
}

// nodes lists every gateway that this one knows of, by name.
func (c *core) nodes(ctx context.Context) []api.Node {
	n := c.node
	nodes := map[string]api.Node{n.name: n.describe()}
	for name, p := range n.roster.all() {
		if p.age() > missedAfter {
			p.Node.Role = api.NodeDown
		} else if p.Node.Role == api.NodeWriter {
			p.Node.Role = api.NodeJoining // it has been deposed since it said so
		}
		nodes[name] = p.Node
	}

	if n.opts.Cluster != nil {
		// JetStream also knows the members that have not spoken since this gateway started.
		replicas, _ := c.broker.Journal.Replicas(ctx) // during an election, the copies are left unstated
		for _, replica := range replicas {
			node := cmp.Or(nodes[replica.Server], api.Node{Name: replica.Server, Role: api.NodeDown})
			if node.Replica = "behind"; replica.Leader {
				node.Replica = "leader"
			} else if replica.UpToDate && node.Role != api.NodeDown && node.Role != api.NodeJoining {
				node.Replica = "current"
			}
			nodes[replica.Server] = node
		}
	}
	return slices.SortedFunc(maps.Values(nodes), func(a, b api.Node) int { return cmp.Compare(a.Name, b.Name) })
}
