package ledger

import (
	"fmt"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

type session struct {
	Num       uint64
	ID        string
	LaneID    string
	LaneToken string
	AgentID   string
	Key       string
	ParentID  string
	Kind      api.SessionKind
	Outcome   api.Outcome
	Scopes    []string

	Revision   int
	Entries    int
	Bytes      int64 // of all its revisions' content
	EndedAt    int64
	AcceptedAt int64

	Pins          int  // its open claims
	Contended     bool // a consumer may have several claims on it, which take turns
	PrunedThrough int  // the last revision whose content is gone
	Purged        bool
}

func (s *session) Fields(c *pack.Codec) {
	pack.Number(c, &s.Num)
	pack.Text(c, &s.ID)
	pack.Text(c, &s.LaneID)
	pack.Text(c, &s.LaneToken)
	pack.Text(c, &s.AgentID)
	pack.Text(c, &s.Key)
	pack.Text(c, &s.ParentID)
	pack.Text(c, &s.Kind)
	pack.Text(c, &s.Outcome)
	pack.List(c, &s.Scopes, pack.Text)
	pack.Number(c, &s.Revision)
	pack.Number(c, &s.Entries)
	pack.Number(c, &s.Bytes)
	pack.Number(c, &s.EndedAt)
	pack.Number(c, &s.AcceptedAt)
	pack.Number(c, &s.Pins)
	pack.Flag(c, &s.Contended)
	pack.Number(c, &s.PrunedThrough)
	pack.Flag(c, &s.Purged)
}

func (s *session) pruned() bool { return s.PrunedThrough == s.Revision }

// readable says why the transcript is gone, if it is.
func (s *session) readable() error {
	if s.Purged {
		return api.Errorf(api.CodePurged, "session %q was purged, and cannot be read or sent again", s.ID)
	} else if s.pruned() {
		return api.Errorf(api.CodePruned, "the transcript of session %q was pruned; send the whole session again to restore it", s.ID)
	}
	return nil
}

func sessionIDKey(id string) store.Key { return store.Table(tableSessionIDs).Text(id) }

// session loads a session that another row names.
func (l *Ledger) session(num uint64) *session {
	s := l.sessions.get(l.tx, tableSessions, num)
	if s.Num != num {
		l.tx.Fail(fmt.Errorf("%w: session %d is missing", store.ErrDamaged, num))
	}
	return s
}

// touch has a session written when the transaction ends.
func (l *Ledger) touch(s *session) { l.sessions.change(l.tx, tableSessions, s.Num) }

// findSession returns nil for an unknown id.
func (l *Ledger) findSession(id string) *session {
	var num store.Counter
	if !l.tx.Load(sessionIDKey(id), &num) {
		return nil
	}
	return l.session(uint64(num))
}

func (l *Ledger) knownSession(id string) (*session, error) {
	if s := l.findSession(id); s != nil {
		return s, nil
	}
	return nil, api.Errorf(api.CodeNotFound, "there is no session %q", id)
}

// resize accounts for content that a session gains or loses.
func (l *Ledger) resize(s *session, change int64) {
	l.touch(s)
	totals := l.changedTotals()
	s.Bytes += change
	totals.StoredBytes += change
	if s.Pins > 0 {
		totals.PinnedBytes += change
	}
}

// pin counts a claim that opens (+1) or closes (-1).
func (l *Ledger) pin(s *session, change int) {
	l.touch(s)
	wasPinned := s.Pins > 0
	if s.Pins += change; wasPinned != (s.Pins > 0) {
		l.changedTotals().PinnedBytes += int64(change) * s.Bytes
	}
	l.schedulePruning(s)
}
