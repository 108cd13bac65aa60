package lanes

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

var (
	methods = []string{direct, "dm", "group", "channel", "room"}
	// jobs begin the keys of sessions that the host starts for itself.
	jobs = []string{"cron", "subagent", "heartbeat"}
	// calls come from outside, and may name a sender after their own id.
	calls = []string{"hook", "acp"}
	// plainName fits "main", "global" and a renamed main session, but neither
	// a phone number nor an address.
	plainName = regexp.MustCompile(`^\pL[\pL\pN_-]*$`)
)

// FromKey derives the lane of a session key. A thread or a topic is in the
// lane of its chat, and the account that a chat came through is left out. A
// key of an unfamiliar shape is a lane of its own, never Main.
func FromKey(sessionKey string) string {
	_, rest := cutAgent(sessionKey)
	if chat, ok := findChat(rest); ok {
		chat.peer = trimSuffixes(chat.peer)
		return chat.canonical().String()
	}
	if sameWord(rest, "unknown") { // what hosts call a chat whose sender they could not tell
		return Unknown
	}
	if hasNoPeer(rest) {
		return Main
	}
	return Canonical(rest)
}

// KindOf says what started a session, or "" if a person did.
func KindOf(sessionKey string) api.SessionKind {
	_, rest := cutAgent(sessionKey)
	first, _, _ := strings.Cut(rest, ":")
	for _, kind := range [...]api.SessionKind{api.SessionCron, api.SessionSubagent, api.SessionHeartbeat} {
		if sameWord(first, string(kind)) {
			return kind
		}
	}
	if chat, ok := findChat(rest); ok {
		rest = chat.peer // a person may well be called "heartbeat"
	}
	if strings.HasSuffix(rest, heartbeatSuffix) {
		return api.SessionHeartbeat
	}
	return ""
}

// AgentOf returns the agent that a session key names, in lower case, or "".
func AgentOf(sessionKey string) string {
	agent, _ := cutAgent(sessionKey)
	return strings.ToLower(agent)
}

func cutAgent(sessionKey string) (agent, rest string) {
	key := strings.TrimSpace(sessionKey)
	if first, after, _ := strings.Cut(key, ":"); sameWord(first, "agent") {
		agent, rest, _ = strings.Cut(after, ":")
		return agent, rest
	}
	return "", key
}

// findChat reads "[channel[:account]:]method:peer". The first method wins,
// since a peer may hold such a word too.
func findChat(key string) (chat address, ok bool) {
	for {
		part, after, more := strings.Cut(key, ":")
		switch {
		case !more:
			return address{}, false
		case isOneOf(part, methods):
			return address{chat.channel, part, after}, true
		case chat.channel == "":
			chat.channel = part
		}
		key = after
	}
}

const heartbeatSuffix = ":heartbeat"

// trimSuffixes cuts off what hosts append to the key of a chat.
func trimSuffixes(peer string) string {
	peer = strings.TrimSuffix(peer, heartbeatSuffix)
	for _, marker := range [...]string{":thread:", ":topic:"} {
		if at := strings.Index(peer, marker); at > 0 {
			peer = peer[:at]
		}
	}
	return peer
}

func hasNoPeer(key string) bool {
	first, after, _ := strings.Cut(key, ":")
	return key == "" ||
		plainName.MatchString(strings.TrimSuffix(key, heartbeatSuffix)) ||
		sameWord(trimSuffixes(key), "main") ||
		isOneOf(first, jobs) ||
		isOneOf(first, calls) && !strings.Contains(after, ":")
}

func isOneOf(word string, words []string) bool {
	return slices.ContainsFunc(words, func(other string) bool { return sameWord(word, other) })
}
