package ledger

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// keptDiagnostics is how many events are kept.
const keptDiagnostics = 10_000

type diagnostic struct {
	Owner uint64 // the plugin's Num
	Event api.Diagnostic
}

func (d *diagnostic) Fields(c *pack.Codec) {
	e := &d.Event
	pack.Number(c, &d.Owner)
	for _, field := range []*string{&e.Type, &e.Event, &e.ConsumerID, &e.LaneID, &e.SessionID, &e.Reason, &e.WorkID, &e.Cursor} {
		pack.Text(c, field)
	}
	pack.Number(c, &e.AttemptCount)
	pack.Number(c, &e.Timestamp)
}

func diagnosticKey(serial uint64) store.Key { return store.Table(tableDiagnostics).Uint(serial) }

func (l *Ledger) diagnose(c *claim, event, reason string) {
	serial := l.nextSerial(tableDiagnostics)
	d := diagnostic{Owner: c.consumer.Owner, Event: api.Diagnostic{
		Type: api.DiagnosticType, Event: event, Reason: reason, Timestamp: l.clock.Now, Cursor: strconv.FormatUint(serial, 10),
		ConsumerID: c.consumer.Declared.ID, LaneID: c.session.LaneID, SessionID: c.session.ID, AttemptCount: c.Attempts, WorkID: c.workID(),
	}}
	l.tx.Save(diagnosticKey(serial), &d)
	if serial > keptDiagnostics {
		l.tx.Delete(diagnosticKey(serial - keptDiagnostics))
	}
	l.effects.Diagnostics = append(l.effects.Diagnostics, d.Event)
}

// keptSerials returns the first and last event kept.
func (l *Ledger) keptSerials() (first, last uint64) {
	last = l.lastSerial(tableDiagnostics)
	return max(last, keptDiagnostics) - keptDiagnostics + 1, last
}

// Diagnostics returns the events after a cursor, or the latest without one.
// With a plugin id, it returns only that plugin's.
func (l *Ledger) Diagnostics(pluginID string, page api.Page) (list api.Diagnostics, err error) {
	var owner uint64
	if pluginID != "" {
		plugin, err := l.Catalog().Plugin(pluginID)
		if err != nil {
			return list, err
		}
		owner = plugin.Num
	}
	page.Limit = cmp.Or(page.Limit, api.MaxBatch)
	first, last := l.keptSerials()
	rows := l.tx.Reverse(diagnosticKey(first), diagnosticKey(last+1))
	if page.After != "" {
		after, err := strconv.ParseUint(page.After, 10, 63)
		if err != nil {
			return list, errCursor
		}
		list.Missed = after > 0 && after+1 < first
		rows = l.tx.Range(diagnosticKey(max(first, after+1)), diagnosticKey(last+1))
	}

	list.Next = strconv.FormatUint(last, 10)
	for _, value := range rows {
		var d diagnostic
		if !l.tx.Decode(value, &d) || owner != 0 && d.Owner != owner {
			continue
		}
		if list.Events = append(list.Events, d.Event); len(list.Events) == page.Size() {
			break
		}
	}
	if page.After == "" {
		slices.Reverse(list.Events)
	} else if len(list.Events) == page.Size() {
		list.Next = list.Events[len(list.Events)-1].Cursor
	}
	return list, nil
}

func (l *Ledger) eraseDiagnostics(sessionID string) {
	first, last := l.keptSerials()
	for key, value := range l.tx.Range(diagnosticKey(first), diagnosticKey(last+1)) {
		var d diagnostic
		if l.tx.Decode(value, &d) && d.Event.SessionID == sessionID {
			d.Event.Reason, d.Event.LaneID = erased, ""
			l.tx.Save(key, &d)
		}
	}
}
