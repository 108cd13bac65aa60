package ledger

import (
	"cmp"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
	"github.com/postlude-dev/postlude/store"
)

// Ending is a session that has ended, with its text already uploaded.
type Ending struct {
	Header  api.SessionHeader
	Digests Digests // of all its entries

	// The text of the first Kept entries is that of revision Base. Upload has the rest.
	Base, Kept int
	Upload     *store.Upload
}

// End records a session and, unless it is a duplicate, gives a claim to each
// consumer that may see it.
func (l *Ledger) End(e *Ending) (api.SessionEnded, error) {
	if err := checkEnding(e); err != nil {
		return api.SessionEnded{}, err
	}
	shared, duplicate := 0, false
	s := l.findSession(e.Header.SessionID)
	switch {
	case s == nil:
		s = l.createSession(&e.Header)
	case s.Purged:
		return api.SessionEnded{}, s.readable()
	case e.Kept > 0 && e.Base <= s.PrunedThrough:
		return api.SessionEnded{}, api.Errorf(api.CodeUnavailable, "session %q was pruned while it was being sent; send it again", s.ID)
	default:
		shared, duplicate = l.compare(s, e.Digests)
	}
	if err := l.growScopes(s, e.Header.Scopes); err != nil {
		return api.SessionEnded{}, err
	}

	if !duplicate {
		l.revise(s, e, shared)
	} else if s.pruned() && shared == s.Entries {
		var latest revision
		l.need(revisionKey(s, s.Revision), &latest)
		s.PrunedThrough--
		l.keepText(s, &latest, e)
		l.schedulePruning(s)
	}
	return api.SessionEnded{SessionID: s.ID, Revision: s.Revision, Duplicate: duplicate}, nil
}

func (l *Ledger) createSession(h *api.SessionHeader) *session {
	totals := l.changedTotals()
	totals.Sessions++
	s := l.sessions.create(totals.Sessions)
	s.Num, s.ID = totals.Sessions, h.SessionID
	s.LaneID = l.laneOf(h)
	s.LaneToken = LaneToken(s.LaneID)
	s.Kind = cmp.Or(h.Kind, lanes.KindOf(h.SessionKey))
	l.tx.Save(sessionIDKey(s.ID), new(store.Counter(s.Num)))
	return s
}

func (l *Ledger) laneOf(h *api.SessionHeader) string {
	if h.LaneID != nil {
		return *h.LaneID
	}
	lane := lanes.FromKey(h.SessionKey)
	if lane == lanes.Main && h.ParentID != "" {
		// A subagent's key names no peer, yet it works on its parent's chat.
		if parent := l.findSession(h.ParentID); parent != nil {
			return parent.LaneID
		}
	}
	return lane
}

// LaneToken is the same for all ids of one lane, and safe in a subject.
func LaneToken(laneID string) string { return lanes.Token(lanes.Canonical(laneID)) }

// growScopes adds scopes even from a duplicate, since they only ever restrict.
func (l *Ledger) growScopes(s *session, scopes []string) error {
	before := len(s.Scopes)
	for _, scope := range scopes {
		if !slices.Contains(s.Scopes, scope) {
			s.Scopes = append(s.Scopes, scope)
		}
	}
	if len(s.Scopes) > api.MaxScopes {
		return api.Errorf(api.CodeTooLarge, "scopes: the session would have %d, and the limit is %d", len(s.Scopes), api.MaxScopes)
	}
	if len(s.Scopes) > before && s.Revision > 0 {
		l.touch(s)
		for c := range l.claimsUnder(sessionClaims(s)) {
			if c.Phase.pending() {
				l.admit(c)
			}
		}
	}
	return nil
}

func (l *Ledger) revise(s *session, e *Ending, shared int) {
	h := &e.Header
	r := revision{From: shared + 1, To: e.Digests.Len(), Digests: e.Digests.Slice(shared, e.Digests.Len())}
	l.contend(s)
	s.Revision, s.Entries = s.Revision+1, r.To
	s.AgentID = cmp.Or(h.AgentID, s.AgentID, lanes.AgentOf(h.SessionKey))
	s.Key, s.ParentID = cmp.Or(s.Key, h.SessionKey), cmp.Or(s.ParentID, h.ParentID)
	s.Outcome, s.EndedAt = cmp.Or(h.Outcome, api.OutcomeUnknown), cmp.Or(h.EndedAt, l.clock.Now)
	l.keepText(s, &r, e)

	if !h.StoreOnly {
		work := task{Revision: s.Revision, From: r.From, To: r.To, Bytes: r.Digests.bytes(), Outcome: s.Outcome}
		for _, consumer := range l.Catalog().Consumers {
			if consumer.allows(s) {
				l.createClaim(s, consumer, work)
			}
		}
	}
	l.schedulePruning(s)
}

// keepText gives the latest revision its content.
func (l *Ledger) keepText(s *session, r *revision, e *Ending) {
	r.Base, r.Kept, r.Content = e.Base, e.Kept, e.Upload.Keep(l.tx)
	l.tx.Save(revisionKey(s, s.Revision), r)
	l.resize(s, r.Content.Size)
	s.AcceptedAt = l.clock.Now
}

func checkEnding(e *Ending) error {
	h := &e.Header
	switch {
	case h.SessionID == "":
		return api.Invalidf("sessionId is required")
	case e.Digests.Len() == 0:
		return api.Invalidf("entries is missing or empty: a session needs at least one")
	case !slices.Contains([]api.Outcome{"", api.OutcomeCompleted, api.OutcomeAborted, api.OutcomeUnknown}, h.Outcome):
		return api.Invalidf("outcome %.40q is unknown: use completed, aborted or unknown", h.Outcome)
	case !slices.Contains([]api.SessionKind{"", api.SessionSubagent, api.SessionCron, api.SessionHeartbeat}, h.Kind):
		return api.Invalidf("kind %.40q is unknown: use subagent, cron or heartbeat, or leave it out", h.Kind)
	case len(h.Scopes) > api.MaxScopes:
		return api.Errorf(api.CodeTooLarge, "scopes has %d items, and the limit is %d", len(h.Scopes), api.MaxScopes)
	}
	var laneID string
	assign(&laneID, h.LaneID)
	err := cmp.Or(checkID("sessionId", h.SessionID), checkID("agentId", h.AgentID), checkID("sessionKey", h.SessionKey),
		checkID("laneId", laneID), checkID("parentSessionId", h.ParentID))
	for _, scope := range h.Scopes {
		err = cmp.Or(err, checkID("a scope", scope))
	}
	return err
}

func checkID(field, id string) error {
	if len(id) > api.MaxIDBytes {
		return api.Errorf(api.CodeTooLarge, "%s is %d bytes long, and the limit is %d", field, len(id), api.MaxIDBytes)
	}
	return nil
}
