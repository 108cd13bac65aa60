package secrets

// alphabet is a set of bytes.
type alphabet [256]bool

const (
	digitBytes   = "0123456789"
	capitalBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + digitBytes
	wordBytes    = "abcdefghijklmnopqrstuvwxyz" + capitalBytes
)

var (
	digits       = alphabetOf(digitBytes)
	capitals     = alphabetOf(capitalBytes)
	alphanumeric = alphabetOf(wordBytes)
	urlSafe      = alphabetOf(wordBytes + "-_")
	dotted       = alphabetOf(wordBytes + "-_.")
	base64       = alphabetOf(wordBytes + "+/=")
	bearer       = alphabetOf(wordBytes + "-_.~+/=")
	userInfo     = alphabetOf(wordBytes + "-_.~%!$&*+=^")
	assignment   = alphabetOf(" \t:=\"'\\")
)

func alphabetOf(members string) *alphabet {
	var a alphabet
	for _, c := range []byte(members) {
		a[c] = true
	}
	return &a
}

// skip returns the position after the members that begin at a position, but no more than limit of them.
func (a *alphabet) skip(text string, at, limit int) int {
	for end := min(at+limit, len(text)); at < end && a[text[at]]; {
		at++
	}
	return at
}
