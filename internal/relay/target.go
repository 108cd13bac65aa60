// Package relay carries what hosts and plugins have for each other while
// sessions run: system events, heartbeats and live events.
//
// System events are rows in the store. The rest is in memory, and lasts for
// one term of the writer.
package relay

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
	"github.com/postlude-dev/postlude/ledger"
)

const maxAgentID = 64

var notInAgentID = regexp.MustCompile(`[^a-z0-9_-]+`)

// Resolve gives all names of one target the same form, with the agent in its
// key, and checks that the plugin, if the caller is one, may reach it.
func Resolve(catalog *ledger.Catalog, plugin string, named api.Target) (api.Target, error) {
	target, err := qualify(named)
	if err != nil || plugin == "" {
		return target, err
	}
	audience := ledger.Audience{LaneID: lanes.FromKey(target.SessionKey), Kind: lanes.KindOf(target.SessionKey)}
	if !catalog.Reaches(plugin, audience) {
		return target, api.Errorf(api.CodeForbidden, "plugin %q cannot reach this session, of lane %q and kind %q: it needs an enabled consumer whose consumeLanes and consumeKinds cover it",
			plugin, audience.LaneID, audience.Kind)
	}
	return target, nil
}

func qualify(named api.Target) (api.Target, error) {
	if err := checkLengths(named.AgentID, named.SessionKey); err != nil {
		return named, err
	}
	key, agent := api.TrimName(named.SessionKey), normalizeAgent(named.AgentID)
	if agent == "" && named.AgentID != "" {
		return named, api.Invalidf("agentId %q cannot name an agent: use ASCII letters, digits, _ and -", named.AgentID)
	}
	if first, rest, _ := strings.Cut(key, ":"); strings.EqualFold(first, "agent") {
		owner, rest, _ := strings.Cut(rest, ":")
		if owner = normalizeAgent(owner); owner == "" || rest == "" {
			return named, api.Invalidf("sessionKey %q is incomplete: write agent:ID:NAME", key)
		} else if cmp.Or(agent, owner) != owner {
			return named, api.Invalidf("agentId %q contradicts the sessionKey, which belongs to %q", agent, owner)
		}
		key, agent = rest, owner
	}
	switch alias := strings.ToLower(key); {
	case key == "":
		return api.Target{AgentID: agent}, nil
	case agent == "":
		return named, api.Invalidf("sessionKey %q could be any agent's: give agentId too", key)
	case alias == "main", alias == "global":
		key = alias
	}
	return api.Target{AgentID: agent, SessionKey: "agent:" + agent + ":" + key}, nil
}

func normalizeAgent(id string) string {
	id = strings.Trim(notInAgentID.ReplaceAllString(strings.ToLower(id), "-"), "-")
	return id[:min(len(id), maxAgentID)]
}

func checkLengths(names ...string) error {
	for _, name := range names {
		if len(name) > api.MaxIDBytes {
			return api.Errorf(api.CodeTooLarge, "%.40q... has %d bytes, and the limit for an id, a key or a reason is %d", name, len(name), api.MaxIDBytes)
		}
	}
	return nil
}
