// Package lanes says whose chat a session was, and names the consumers that
// may see it: lane ids and their filters, session keys and consumer ids.
//
// A lane id is Main, "channel:method:peer", or any other text that a host
// chooses. The peer is all that follows the second colon.
package lanes

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Main is the lane of sessions that have no peer.
	Main = ""
	// Unknown is the lane of a session whose key could not be found. It may
	// be anybody's chat, so only the filter "*" matches it.
	Unknown = "(unknown)"
)

const direct = "direct"

// address is a lane id or a filter that has all three parts.
type address struct{ channel, method, peer string }

func parseAddress(id string) (a address, ok bool) {
	channel, rest, _ := strings.Cut(id, ":")
	method, peer, ok := strings.Cut(rest, ":")
	return address{channel, method, peer}, ok
}

func (a address) canonical() address {
	return address{strings.ToLower(a.channel), strings.ToLower(unalias(a.method)), a.peer}
}

func (a address) String() string { return a.channel + ":" + a.method + ":" + a.peer }

// Canonical gives the same text for all ids that name one lane: channel and
// method in lower case, and "direct" for "dm". It allocates only to change an id.
func Canonical(laneID string) string {
	if lane, ok := parseAddress(laneID); ok {
		if canonical := lane.canonical(); canonical != lane {
			return canonical.String()
		}
	}
	return laneID
}

func unalias(method string) string {
	if sameWord(method, "dm") {
		return direct
	}
	return method
}

// sameWord compares as if after strings.ToLower, without allocating.
// strings.EqualFold folds more than that, and would disagree with Canonical.
func sameWord(a, b string) bool {
	for _, left := range a {
		right, size := utf8.DecodeRuneInString(b)
		if size == 0 || unicode.ToLower(left) != unicode.ToLower(right) {
			return false
		}
		b = b[size:]
	}
	return b == ""
}
