package relay

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

// Hub passes live events to the plugins that may hear them. The zero Hub is ready.
type Hub struct {
	subscribers atomic.Pointer[[]*Subscriber] // nil when there is none; replaced, never changed

	mu   sync.Mutex
	runs runCounter
}

// Subscriber is one plugin process's subscription.
type Subscriber struct {
	mailbox[*api.Event]
	plugin string
	wants  api.EventType // or "" for all
}

// Subscribe starts collecting events for a plugin, until it calls leave.
func (h *Hub) Subscribe(plugin string, query api.EventQuery) (s *Subscriber, leave func(), _ error) {
	if query.Type != "" && query.Type != api.EventAgent && query.Type != api.EventTranscript {
		return nil, nil, api.Invalidf("type %.40q is unknown: use agent or transcript, or leave it out", query.Type)
	}
	s = &Subscriber{mailbox: newMailbox[*api.Event](), plugin: plugin, wants: query.Type}
	s.put(&api.Event{Type: api.EventSubscribed})
	h.replace(func(all []*Subscriber) []*Subscriber { return append(all, s) })
	return s, func() {
		h.replace(func(all []*Subscriber) []*Subscriber {
			return slices.DeleteFunc(all, func(other *Subscriber) bool { return other == s })
		})
	}, nil
}

func (h *Hub) replace(change func([]*Subscriber) []*Subscriber) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if all := change(slices.Clone(h.current())); len(all) > 0 {
		h.subscribers.Store(&all)
	} else {
		h.subscribers.Store(nil)
	}
}

func (h *Hub) current() []*Subscriber {
	if all := h.subscribers.Load(); all != nil {
		return *all
	}
	return nil
}

// Announce tells subscribers of a session that this transaction has ended,
// once it commits. With no subscriber it costs one atomic load.
func (h *Hub) Announce(l *ledger.Ledger, sessionID string) {
	if h.current() == nil {
		return
	}
	update, audience := l.Announcement(sessionID)
	addressed := Addressed{&api.Event{Type: api.EventTranscript, Transcript: update}, audience, l.Catalog()}
	l.Tx().OnCommit(func() { h.Publish(addressed) })
}

// Publish hands an event to its audience, and says how many that was. It never waits for one.
func (h *Hub) Publish(a Addressed) (subscribers int) {
	if a.event.Agent != nil {
		// Events are numbered and handed out in one order.
		h.mu.Lock()
		defer h.mu.Unlock()
		h.runs.number(a.event.Agent)
	}
	for _, s := range h.current() {
		if (s.wants == "" || s.wants == a.event.Type) && a.catalog.Reaches(s.plugin, a.audience) {
			s.offer(a.event)
			subscribers++
		}
	}
	return subscribers
}

// offer adds an event. A backlog that has grown too large gives way to a count of what it held.
func (s *Subscriber) offer(event *api.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes += weight(event); s.bytes > api.MaxBacklogBytes {
		gap := &api.Event{Type: api.EventMissed}
		for _, lost := range s.items {
			if gap.Missed += lost.Missed; lost.Agent != nil || lost.Transcript != nil {
				gap.Missed++
			}
		}
		s.items, s.bytes = []*api.Event{gap}, weight(event)
	}
	s.add(event)
}

// weight is near the memory that an event holds.
func weight(event *api.Event) int {
	const overhead = 200
	if a := event.Agent; a != nil {
		return overhead + len(a.Data) + len(a.RunID) + len(a.Stream) + len(a.AgentID) + len(a.SessionID) + len(a.SessionKey)
	}
	t := event.Transcript
	return overhead + len(t.Message) + len(t.RunID) + len(t.MessageID) + len(t.AgentID) + len(t.SessionID) + len(t.SessionKey)
}
