package ledger

import (
	"strconv"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
	"github.com/postlude-dev/postlude/store"
)

// maxLooked bounds the rows that one page of a filtered listing reads.
const maxLooked = 100_000

func (s *session) summary() api.SessionSummary {
	return api.SessionSummary{
		SessionID: s.ID, LaneID: s.LaneID, AgentID: s.AgentID, SessionKey: s.Key, Kind: s.Kind, ParentID: s.ParentID,
		Outcome: s.Outcome, Scopes: s.Scopes, Revision: s.Revision, Entries: s.Entries, Bytes: s.Bytes,
		EndedAt: s.EndedAt, AcceptedAt: s.AcceptedAt, Pinned: s.Pins > 0, Pruned: s.pruned(), Purged: s.Purged,
	}
}

func (s *session) matches(f *api.SessionFilter) bool {
	return (f.LaneID == nil || *f.LaneID == s.LaneID || lanes.Match(*f.LaneID, s.LaneID)) &&
		(f.Since == 0 || s.EndedAt >= f.Since) && (f.Until == 0 || s.EndedAt < f.Until)
}

func checkFilter(f *api.SessionFilter) error {
	if f.Until != 0 && f.Until <= f.Since {
		return api.Invalidf("until is not later than since, so nothing could match")
	}
	if f.LaneID == nil || *f.LaneID == lanes.Unknown {
		return nil
	}
	return lanes.CheckFilter(*f.LaneID)
}

func checkSessionIDs(ids []string) error {
	if len(ids) > api.MaxSessionIDs {
		return api.Errorf(api.CodeTooLarge, "sessionIds has %d items, and the limit is %d: send several requests", len(ids), api.MaxSessionIDs)
	}
	return nil
}

// Sessions returns a page of sessions, newest first.
func (l *Ledger) Sessions(query api.SessionQuery) (list api.SessionList, err error) {
	if err := checkFilter(&query.SessionFilter); err != nil {
		return list, err
	}
	end := store.Table(tableSessions).End()
	if query.After != "" {
		next, err := strconv.ParseUint(query.After, 10, 63)
		if err != nil {
			return list, errCursor
		}
		end = store.Table(tableSessions).Uint(next + 1)
	}
	looked := 0
	for key, value := range l.tx.Reverse(store.Table(tableSessions), end) {
		if looked++; looked > maxLooked || len(list.Sessions) == query.Size() {
			list.Next = strconv.FormatUint(key.UintAt(1), 10)
			break
		}
		if s := new(session); l.tx.Decode(value, s) && s.matches(&query.SessionFilter) {
			list.Sessions = append(list.Sessions, s.summary())
		}
	}
	return list, nil
}

// Pins says which of some sessions still have open claims.
func (l *Ledger) Pins(query api.PinQuery) (pins api.Pins, err error) {
	if err := checkSessionIDs(query.SessionIDs); err != nil {
		return pins, err
	}
	for _, id := range query.SessionIDs {
		if s := l.findSession(id); s == nil {
			pins.Unknown = append(pins.Unknown, id)
		} else if s.Pins > 0 {
			pins.Pinned = append(pins.Pinned, id)
		}
	}
	return pins, nil
}
