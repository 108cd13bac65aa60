package config

import (
	"fmt"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

// Consumer is one stream of claims, with the defaults filled in. It is stored as JSON.
type Consumer struct {
	ID         string            `json:"id"`
	Plugin     string            `json:"plugin"`
	EffectKind string            `json:"effectKind"`
	SubCursor  string            `json:"subCursor,omitzero"`
	Scopes     []string          `json:"scopes,omitzero"`
	Lanes      []string          `json:"lanes"` // empty means none
	Kinds      []api.SessionKind `json:"kinds,omitzero"`
	Enabled    bool              `json:"enabled"`
	Ordered    bool              `json:"ordered,omitzero"`
	Limits     api.Limits        `json:"limits,omitzero"`
}

// Consumers lists one consumer for each sub-cursor, and one for each
// declaration without any, in the manifest's order. They share the manifest's
// lists, so treat those as read-only.
func (m *Manifest) Consumers() []Consumer {
	var consumers []Consumer
	for _, d := range m.Declarations {
		if d.ConsumeLanes == nil {
			d.ConsumeLanes = []string{lanes.Main}
		}
		if len(d.SubCursors) == 0 {
			d.SubCursors = []string{""}
		}
		for _, subCursor := range d.SubCursors {
			consumers = append(consumers, Consumer{
				ID:         lanes.ConsumerID(m.ID, d.EffectKind, subCursor),
				Plugin:     m.ID,
				EffectKind: d.EffectKind,
				SubCursor:  subCursor,
				Scopes:     d.ConsumeScopes,
				Lanes:      d.ConsumeLanes,
				Kinds:      d.ConsumeKinds,
				Enabled:    d.Enabled == nil || *d.Enabled,
				Ordered:    d.Ordered,
				Limits:     d.Limits,
			})
		}
	}
	return consumers
}

// Allows reports whether the consumer may see a session. Being disabled is no
// bar, since a disabled consumer still gathers claims. It does not allocate.
func (c *Consumer) Allows(laneID string, scopes []string, kind api.SessionKind) bool {
	field, _ := c.lacks(laneID, scopes, kind)
	return field == ""
}

// Refusal says which rule keeps a session from the consumer, or "" if none does.
func (c *Consumer) Refusal(laneID string, scopes []string, kind api.SessionKind) string {
	switch field, value := c.lacks(laneID, scopes, kind); {
	case field == "":
		return ""
	case field == "lane" && value == lanes.Main:
		return `the session is in the main lane (""), which consumeLanes does not cover`
	case field == "lane" && value == lanes.Unknown:
		return `the session's lane is unknown, which only "*" in consumeLanes covers`
	default:
		return fmt.Sprintf("the session has the %s %s, which %s does not cover", field, quote(value), grantedBy[field])
	}
}

var grantedBy = map[string]string{"lane": "consumeLanes", "scope": "consumeScopes", "kind": "consumeKinds"}

// lacks returns the first thing about a session that the consumer did not ask for.
func (c *Consumer) lacks(laneID string, scopes []string, kind api.SessionKind) (field, value string) {
	if !slices.ContainsFunc(c.Lanes, func(filter string) bool { return lanes.Match(filter, laneID) }) {
		return "lane", laneID
	}
	for _, scope := range scopes {
		if !slices.Contains(c.Scopes, scope) {
			return "scope", scope
		}
	}
	if kind != "" && !slices.Contains(c.Kinds, kind) {
		return "kind", string(kind)
	}
	return "", ""
}
