package command

import "unicode/utf8"

// Tail is a writer that keeps the end of what it is given.
type Tail struct {
	Limit int // in bytes

	kept  []byte
	total int64
}

func (t *Tail) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	t.kept = append(t.kept, t.last(p)...)
	// Moving only after as much again has come keeps the cost linear.
	if len(t.kept)/2 >= t.Limit {
		t.kept = append(t.kept[:0], t.last(t.kept)...)
	}
	return len(p), nil
}

// Text returns the end, without a character that the cut split, and the number
// of bytes that came before it.
func (t *Tail) Text() (text string, truncated int64) {
	end := t.last(t.kept)
	if int64(len(end)) < t.total {
		for i := 1; i < utf8.UTFMax && len(end) > 0 && !utf8.RuneStart(end[0]); i++ {
			end = end[1:]
		}
	}
	return string(end), t.total - int64(len(end))
}

func (t *Tail) last(p []byte) []byte { return p[len(p)-min(len(p), max(t.Limit, 0)):] }
