package relay

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

const (
	tableNotes      = store.TableNotes // session key, serial
	tableNoteSerial = store.TableNoteSerial
)

// note is a stored system event.
type note struct {
	id, text, contextKey, route string
	time                        int64
	plugin                      string
	author                      uint64 // the plugin's installation, or 0 for a host

	key store.Key
}

func (n *note) Fields(c *pack.Codec) {
	for _, field := range []*string{&n.id, &n.text, &n.contextKey, &n.route, &n.plugin} {
		pack.Text(c, field)
	}
	pack.Number(c, &n.time)
	pack.Number(c, &n.author)
}

func (n *note) event() api.SystemEvent {
	event := api.SystemEvent{ID: n.id, Time: n.time, Plugin: n.plugin, SystemNote: api.SystemNote{Text: n.text, ContextKey: n.contextKey}}
	if n.route != "" {
		event.DeliveryContext = jsontext.Value(n.route)
	}
	return event
}

// Inbox is one session's system events, as one caller sees them in one
// transaction. A host sees them all, and a plugin only its own.
type Inbox struct {
	ledger *ledger.Ledger
	prefix store.Key
	plugin string
	author uint64

	notes   []*note
	orphans []*note // of plugins that have been removed
}

// OpenInbox reads a session's queue for a plugin, or with "" for a host.
func OpenInbox(l *ledger.Ledger, plugin string, named api.Target) (*Inbox, error) {
	if api.TrimName(named.SessionKey) == "" {
		return nil, api.Invalidf("sessionKey is required")
	}
	target, err := Resolve(l.Catalog(), plugin, named)
	if err != nil {
		return nil, err
	}
	in := &Inbox{ledger: l, prefix: store.Table(tableNotes).Name(target.SessionKey), plugin: plugin, author: installation(l, plugin)}
	for key, value := range l.Tx().Scan(in.prefix) {
		n := &note{key: key.Clone()}
		if l.Tx().Decode(bytes.Clone(value), n); n.author == installation(l, n.plugin) {
			in.notes = append(in.notes, n)
		} else {
			in.orphans = append(in.orphans, n)
		}
	}
	return in, nil
}

func installation(l *ledger.Ledger, pluginID string) uint64 {
	if plugin, err := l.Catalog().Plugin(pluginID); err == nil {
		return plugin.Num
	}
	return 0
}

func (in *Inbox) where(matches func(*note) bool) []*note {
	return slices.DeleteFunc(slices.Clone(in.notes), func(n *note) bool { return !matches(n) })
}

func (in *Inbox) sees(n *note) bool { return in.plugin == "" || n.author == in.author }

// Peek returns the events and leaves them.
func (in *Inbox) Peek() api.SystemEvents { return describe(in.where(in.sees)) }

// Drain removes and returns the events with those ids, or with nil all.
func (in *Inbox) Drain(ids []string) api.SystemEvents {
	taken := in.where(func(n *note) bool { return in.sees(n) && (ids == nil || slices.Contains(ids, n.id)) })
	in.remove(slices.Concat(taken, in.orphans)...)
	return describe(taken)
}

func describe(notes []*note) (list api.SystemEvents) {
	for _, n := range notes {
		list.Events = append(list.Events, n.event())
	}
	return list
}

func (in *Inbox) remove(notes ...*note) {
	for _, n := range notes {
		in.ledger.Tx().Delete(n.key)
	}
	in.notes = in.where(func(n *note) bool { return !slices.Contains(notes, n) })
}

// Enqueue adds an event, unless it is empty or repeats one of the caller's.
func (in *Inbox) Enqueue(said api.SystemNote, replace bool) (queued bool, _ error) {
	fresh, err := in.compose(said, replace)
	if err != nil || fresh.text == "" {
		return false, err
	}
	rivals := in.where(func(n *note) bool { return n.author == in.author })
	if fresh.contextKey == "" {
		rivals = rivals[max(len(rivals)-1, 0):]
	}
	rivals = slices.DeleteFunc(rivals, func(n *note) bool { return n.contextKey != fresh.contextKey || n.route != fresh.route })
	repeats := slices.ContainsFunc(rivals, func(n *note) bool { return n.text == fresh.text })
	if repeats && (!replace || len(rivals) == 1) {
		return false, nil
	} else if replace {
		in.remove(rivals...)
	}

	tx := in.ledger.Tx()
	fresh.key = in.prefix.Clone().Uint(tx.Next(store.Table(tableNoteSerial)))
	tx.Save(fresh.key, fresh)
	in.remove(in.orphans...)
	if in.notes = append(in.notes, fresh); len(in.notes) > api.MaxSystemEvents {
		in.remove(in.oldestOfLoudest())
	}
	return true, nil
}

// oldestOfLoudest chooses what a full queue drops, so that no plugin crowds another out.
func (in *Inbox) oldestOfLoudest() *note {
	counts := map[uint64]int{}
	for _, n := range in.notes {
		counts[n.author]++
	}
	return slices.MaxFunc(in.notes, func(a, b *note) int { return counts[a.author] - counts[b.author] })
}

func (in *Inbox) compose(said api.SystemNote, replace bool) (*note, error) {
	n := &note{
		id: rand.Text(), text: api.TrimName(said.Text), contextKey: strings.ToLower(api.TrimName(said.ContextKey)),
		time: in.ledger.Now(), plugin: in.plugin, author: in.author,
	}
	route := said.DeliveryContext.Clone()
	switch size := len(n.text) + len(n.contextKey) + len(route); {
	case size > api.MaxSystemEventBytes:
		return nil, api.Errorf(api.CodeTooLarge, "the event has %d bytes, and the limit is %d", size, api.MaxSystemEventBytes)
	case replace && n.contextKey == "":
		return nil, api.Invalidf("replace needs a contextKey, to say what is replaced")
	case route == nil || route.Kind() == 'n':
		return n, nil
	case route.Kind() != '{':
		return nil, api.Invalidf("deliveryContext must be an object")
	}
	err := route.Format(api.Lenient, jsontext.ReorderRawObjects(true))
	n.route = string(route)
	return n, err
}
