package lanes

import (
	"strings"

	"github.com/postlude-dev/postlude/api"
)

const wildcard = "*"

// Match reports whether filter lets a lane through. It does not allocate.
func Match(filter, laneID string) bool {
	if filter == wildcard {
		return true
	}
	if filter == laneID {
		return laneID != Unknown
	}
	want, filterHasParts := parseAddress(filter)
	lane, laneHasParts := parseAddress(laneID)
	return filterHasParts && laneHasParts &&
		(want.peer == wildcard || want.peer == lane.peer) &&
		(want.channel == wildcard || sameWord(want.channel, lane.channel)) &&
		(want.method == wildcard || sameWord(unalias(want.method), unalias(lane.method)))
}

// CheckFilter refuses a filter that cannot mean what its author wanted.
// A star inside a peer is an ordinary character, since peers may hold any.
func CheckFilter(filter string) error {
	parts, hasParts := parseAddress(filter)
	var fix string
	switch {
	case len(filter) > api.MaxIDBytes:
		return api.Errorf(api.CodeTooLarge, "lane filter %.40q... has %d bytes: use at most %d",
			filter, len(filter), api.MaxIDBytes)
	case filter == Unknown:
		fix = `names sessions that may be anybody's: only "*" covers them`
	case !hasParts && isGlob(filter):
		fix = `has * without all three parts: write channel:method:peer, as in "telegram:*:*", or "*" for every lane`
	case !hasParts:
		return nil
	case isGlob(parts.channel) || isGlob(parts.method):
		fix = `has * inside a part: put * for the whole channel or method, as in "*:dm:*", or spell it out`
	case parts.method == "" || parts.peer == "":
		fix = `has an empty method or peer: name it, or put * for any, as in "telegram:dm:*"`
	default:
		return nil
	}
	return api.Invalidf("lane filter %q %s", filter, fix)
}

func isGlob(part string) bool { return part != wildcard && strings.Contains(part, wildcard) }
