package transcript

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

// typicalEventBytes stands in for sizes, which only reading every row would tell.
const typicalEventBytes = 2 << 10

// Part is one session's records in a store. A session may have several.
type Part struct {
	Name      string // unique in its store, but for a Prefix
	SessionID string
	Size      int64 // an estimate, which grows with the part
	Modified  time.Time
	Over      bool // the host says that it has ended
	Prefix    bool // it is the beginning of the part with the same name

	store   *Store
	outcome api.Outcome // where the host's status overrules the records
	through int64       // the last row to read
	archive int64       // its row, or 0 for rows of events
}

// Listing is what a store holds.
type Listing struct {
	Parts  []*Part
	Active time.Time // when the host last touched a session
}

// List lists the store's parts, and learns their places. A session that has
// changed since live also gets a part that ends at its latest reset, unless
// live is zero.
func (s *Store) List(ctx context.Context, live time.Time) (*Listing, error) {
	l := &lister{Store: s, keys: lineage{}, places: map[string]Place{}}
	for _, step := range []func(context.Context) error{l.listKeys, l.listArchives, l.listWindows} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("list the store's sessions: %w", err)
		}
	}
	for _, part := range l.Parts {
		if !part.Over && !live.IsZero() && part.Modified.After(live) {
			if err := l.listReset(ctx, *part); err != nil {
				return nil, fmt.Errorf("look for a reset: %w", err)
			}
		}
	}
	s.opener.Learn(l.places)
	return &l.Listing, nil
}

type lister struct {
	*Store
	Listing
	keys   lineage
	places map[string]Place
}

func (l *lister) listKeys(ctx context.Context) error {
	if !l.columns["session_nodes.current_session_id"] {
		return nil
	}
	var (
		key, entry string
		facts      keyFacts
		updated    int64
	)
	return l.each(ctx, `SELECT session_key, current_session_id, coalesce({session_nodes.updated_at}, 0),
		coalesce({session_nodes.spawned_by}, {session_nodes.parent_session_key}, {session_nodes.fork_source_session_key}, ''),
		iif(session_key LIKE '%subagent:%', coalesce({session_nodes.entry_json}, ''), '') FROM session_nodes`,
		nil, []any{&key, &facts.sessionID, &updated, &facts.parentKey, &entry}, func() error {
			var row indexRow
			loose(entry).into(&row)
			facts.parentKey = cmp.Or(facts.parentKey, row.SpawnedBy)
			l.keys[key] = facts
			if updated > l.Active.UnixMilli() {
				l.Active = time.UnixMilli(updated)
			}
			return nil
		})
}

func (l *lister) listArchives(ctx context.Context) error {
	if !l.columns["session_transcript_archives.session_id"] {
		return nil
	}
	var (
		key, generation string
		created         int64
	)
	part := Part{store: l.Store, Over: true}
	return l.each(ctx, `SELECT rowid, session_id, generation, length(archive_blob), coalesce({session_transcript_archives.session_key}, ''),
		coalesce({session_transcript_archives.created_at}, 0) FROM session_transcript_archives`,
		nil, []any{&part.archive, &part.SessionID, &generation, &part.Size, &key, &created}, func() error {
			part.Name, part.Modified = part.SessionID+" archive "+generation, time.UnixMilli(created)
			l.Parts, l.places[part.SessionID] = append(l.Parts, new(part)), l.keys.place(key, "")
			return nil
		})
}

var statusOutcomes = map[string]api.Outcome{"failed": api.OutcomeAborted, "killed": api.OutcomeAborted, "timeout": api.OutcomeAborted}

func (l *lister) listWindows(ctx context.Context) error {
	cold := "NULL"
	if l.columns["session_transcript_cold_archives.session_id"] {
		cold = `(SELECT coalesce({session_transcript_cold_archives.last_seq}, 0) FROM session_transcript_cold_archives WHERE session_id = session_windows.session_id)`
	}
	var (
		id, key, parentKey, status, chat string
		last, modified                   int64
	)
	const events = ` FROM transcript_events WHERE session_id = session_windows.session_id ORDER BY seq DESC LIMIT 1)`
	return l.each(ctx, `SELECT session_id, coalesce(session_key, ''), coalesce({session_windows.spawned_by}, {session_windows.parent_session_key}, ''),
		coalesce({session_windows.status}, ''), coalesce({session_windows.chat_type}, ''), coalesce((SELECT seq`+events+`, `+cold+`, -1),
		max(coalesce({session_windows.transcript_updated_at}, 0), coalesce((SELECT created_at`+events+`, 0)) FROM session_windows`,
		nil, []any{&id, &key, &parentKey, &status, &chat, &last, &modified}, func() error {
			place := l.keys.place(key, cmp.Or(parentKey, l.keys[key].parentKey))
			if place.Lane == lanes.Main && (chat == "group" || chat == "channel") {
				place.Lane = lanes.Unknown
			}
			l.places[id] = place
			if last < 0 {
				return nil
			}
			// A status is that of the latest run, which ends only a session that is one job.
			kind := lanes.KindOf(key)
			finished := (kind == api.SessionSubagent || kind == api.SessionCron) && status != "" && status != "running"
			l.Parts = append(l.Parts, &Part{
				Name: id, SessionID: id, Size: (last + 1) * typicalEventBytes, Modified: time.UnixMilli(modified),
				Over:  finished || cmp.Or(l.keys[key].sessionID, id) != id,
				store: l.Store, outcome: statusOutcomes[status], through: math.MaxInt64,
			})
			return nil
		})
}

// listReset adds what came before a live session's latest /new or /reset, which keep its id.
func (l *lister) listReset(ctx context.Context, part Part) error {
	var created int64
	return l.each(ctx, `SELECT seq, created_at FROM transcript_events WHERE session_id = ? AND CASE
		WHEN octet_length(event_json) < 4096 AND instr(event_json, '"reset"') AND json_valid(event_json) THEN event_json ->> 'type' = 'reset' END
		ORDER BY seq DESC LIMIT 1`, []any{part.SessionID}, []any{&part.through, &created}, func() error {
		part.Size, part.Modified = (part.through+1)*typicalEventBytes, time.UnixMilli(created)
		part.Over, part.Prefix, part.outcome = true, true, ""
		l.Parts = append(l.Parts, &part)
		return nil
	})
}
