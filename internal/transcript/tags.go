package transcript

import (
	"strings"

	"github.com/postlude-dev/postlude/api"
)

const maxTagName = 64

// splitTags adds a user's text, with the elements that have one of the given
// tags as injected. A person may write about such a tag, so an element counts
// only outside code fences, and where it begins a line or ends the text.
func splitTags(b *builder, text string, tags set) {
	unclosed := set{} // so that no search for a closing tag fails twice
	fenced := false
	said := 0 // where the text that has not been added begins
	for i, lineStart := 0, true; i < len(text); {
		switch c := text[i]; {
		case lineStart && strings.HasPrefix(text[i:], "```"):
			fenced = !fenced
		case c == '<' && !fenced:
			if n := elementLength(text[i:], lineStart, tags, unclosed); n > 0 {
				b.add(api.RoleUser, "", strings.TrimSpace(text[said:i]))
				b.add(api.RoleUser, api.KindInjected, text[i:i+n])
				i += n
				said, lineStart = i, true
				continue
			}
		}
		lineStart = text[i] == '\n' || lineStart && (text[i] == ' ' || text[i] == '\t')
		i++
	}
	if said > 0 {
		text = strings.TrimSpace(text[said:])
	}
	b.add(api.RoleUser, "", text)
}

// elementLength measures the injected element that text begins with, or gives 0.
func elementLength(text string, lineStart bool, tags, unclosed set) int {
	tag := openingTag(text)
	if !tags[tag] || unclosed[tag] {
		return 0
	}
	closing := "</" + tag + ">"
	if !lineStart {
		// Only the tag's last opening can end the text; earlier ones were mentions.
		if !strings.HasSuffix(strings.TrimSuffix(text, "\n"), closing) || strings.Contains(text[1:], "<"+tag) {
			return 0
		}
	}
	end := strings.Index(text, closing)
	if end < 0 {
		unclosed[tag] = true
		return 0
	}
	return end + len(closing)
}

// openingTag returns the name of the tag that text begins with, or "".
func openingTag(text string) string {
	if end := strings.IndexAny(text[:min(len(text), maxTagName)], "> "); end > 0 && text[0] == '<' {
		return text[1:end]
	}
	return ""
}

// inside returns the text of the first element with the tag.
func inside(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inner, _, _ := strings.Cut(rest, "</"+tag+">")
	return strings.TrimSpace(inner)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
