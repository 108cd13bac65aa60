// Package secrets masks credentials that have a well-known shape.
//
// The result depends on the text alone, masking it again changes nothing, and
// JSON stays JSON.
package secrets

import (
	"strings"

	"github.com/postlude-dev/postlude/api"
)

// Counts says how many credentials were masked, by kind.
type Counts map[string]int

// Total is the number of credentials of all kinds.
func (c Counts) Total() (total int) {
	for _, count := range c {
		total += count
	}
	return total
}

// MaskEntry masks an entry's text, and the members that its host added.
func (c Counts) MaskEntry(e *api.Entry) {
	e.Text = c.Mask(e.Text)
	if len(e.Extra) > 0 {
		e.Extra = []byte(c.Mask(string(e.Extra)))
	}
}

// Mask replaces each credential with "[masked:KIND]".
func (c Counts) Mask(text string) string {
	var masked strings.Builder
	copied := 0
	for at := nextLead(text, 0); at >= 0; {
		kind, start, end := match(text, at)
		if kind != "" && start >= copied {
			masked.Grow(len(text) - copied)
			masked.WriteString(text[copied:start])
			masked.WriteString("[masked:" + kind + "]")
			c[kind]++
			copied = end
		}
		at = nextLead(text, max(at+1, copied))
	}
	if copied == 0 {
		return text
	}
	masked.WriteString(text[copied:])
	return masked.String()
}

// leadBytes is how much of a shape's lead is looked for at every byte.
const leadBytes = 3

// leads holds the hashes of the shapes' leads, which rule out nearly every position.
var leads = func() (table [1 << 14]bool) {
	for _, s := range shapes {
		table[slot(uint32(s.lead[0])<<16|uint32(s.lead[1])<<8|uint32(s.lead[2]))] = true
	}
	return table
}()

func slot(window uint32) uint32 { return window << 8 * 0x9e3779b1 >> 18 }

// nextLead returns the next position at which a shape may begin, or -1.
func nextLead(text string, from int) int {
	var window uint32
	for i := from; i < len(text); i++ {
		if window = window<<8 | uint32(text[i]); leads[slot(window)] && i-from >= leadBytes-1 {
			return i - (leadBytes - 1)
		}
	}
	return -1
}

func match(text string, at int) (kind string, start, end int) {
	for i := range shapes {
		if s := &shapes[i]; s.lead[0] == text[at] && strings.HasPrefix(text[at:], s.lead) {
			if start, end = s.find(text, at, at+len(s.lead)); end > start {
				return s.kind, start, end
			}
		}
	}
	return "", 0, 0
}
