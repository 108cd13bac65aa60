package ledger

import (
	"cmp"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

// Audience is what decides which plugins may know of a session.
type Audience struct {
	LaneID string
	Scopes []string
	Kind   api.SessionKind
}

// Reaches reports whether an enabled consumer of the plugin may see such a session.
func (c *Catalog) Reaches(pluginID string, a Audience) bool {
	plugin := c.plugins[pluginID]
	return plugin != nil && slices.ContainsFunc(plugin.Consumers, func(consumer *Consumer) bool {
		return consumer.Enabled && consumer.Declared.Allows(a.LaneID, a.Scopes, a.Kind)
	})
}

// AudienceOf is the audience of a session that may still be running. If it has
// ended before, its lane is fixed and its scopes only grow.
func (l *Ledger) AudienceOf(sessionID, sessionKey string, v api.Visibility) Audience {
	if s := l.findSession(sessionID); s != nil {
		return Audience{s.LaneID, slices.Concat(s.Scopes, v.Scopes), s.Kind}
	}
	a := Audience{l.laneOf(&api.SessionHeader{SessionKey: sessionKey, LaneID: v.LaneID, ParentID: v.ParentID}), v.Scopes, cmp.Or(v.Kind, lanes.KindOf(sessionKey))}
	if a.LaneID == lanes.Main && v.LaneID == nil && sessionKey == "" {
		a.LaneID = lanes.Unknown // hosts leave the key out of runs that they hide
	}
	return a
}

// Announcement describes the latest revision of a session that exists.
func (l *Ledger) Announcement(sessionID string) (*api.TranscriptUpdate, Audience) {
	s := l.findSession(sessionID)
	return &api.TranscriptUpdate{SessionID: s.ID, AgentID: s.AgentID, SessionKey: s.Key, MessageSeq: s.Entries, Revision: s.Revision},
		Audience{s.LaneID, s.Scopes, s.Kind}
}
