// Package prose makes the text of the benchmarks' transcripts.
package prose

import (
	"math/rand/v2"
	"strings"
)

// Make returns made-up text, always the same, that compresses about as well as a chat does.
func Make(size int) string {
	random := rand.New(rand.NewPCG(1, 1))
	words := make([]string, 5000)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	gaps := []string{" ", " ", " ", " ", " ", " ", ", ", ".\n"}
	var text strings.Builder
	for pick := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1)); text.Len() < size; {
		text.WriteString(words[pick.Uint64()])
		text.WriteString(gaps[random.IntN(len(gaps))])
	}
	return text.String()[:size]
}
