package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// inert spells out whatever a terminal would obey instead of show. All that
// the commands print goes through one, a whole number of characters at a time.
// The spelling is JSON's, so JSON keeps its meaning.
type inert struct{ io.Writer }

func (w inert) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, spellOut(string(text), "\n\t"))
	return len(text), err
}

// inertStream is inert for a plugin's output, whose writes may split a character.
type inertStream struct {
	to   io.Writer
	held []byte
}

func (w *inertStream) Write(more []byte) (int, error) {
	text := append(w.held, more...)
	whole := len(text)
	for start := max(whole-utf8.UTFMax+1, 0); start < whole; start++ {
		if !utf8.FullRune(text[start:]) {
			whole = start
		}
	}
	_, err := inert{w.to}.Write(text[:whole])
	w.held = slices.Clone(text[whole:])
	return len(more), err
}

// oneLine keeps a value from posing as further lines or columns.
func oneLine(text string) string { return spellOut(text, "") }

func spellOut(text, allowed string) string {
	unwanted := func(r rune) bool { return steers(r) && !strings.ContainsRune(allowed, r) }
	text = strings.ToValidUTF8(text, string(utf8.RuneError))
	if !strings.ContainsFunc(text, unwanted) {
		return text
	}
	var spelt strings.Builder
	for _, r := range text {
		if unwanted(r) {
			fmt.Fprintf(&spelt, `\u%04x`, r)
		} else {
			spelt.WriteRune(r)
		}
	}
	return spelt.String()
}

func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// shellWord quotes a value so that a suggested command can be pasted.
func shellWord(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.,:/@+=", r)
	}
	switch {
	case word != "" && !strings.ContainsFunc(word, special):
		return word
	case strings.ContainsFunc(word, steers):
		return "$'" + oneLine(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(word)) + "'"
	default:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
}
