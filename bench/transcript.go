package main

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
)

const (
	transcriptBytes = 4096
	// starts is a prime, so that many sessions pass before a transcript comes again.
	starts = 16_777_213
)

// prose is made-up text that compresses about as well as a chat does.
var prose = sync.OnceValue(func() string {
	random := rand.New(rand.NewPCG(1, 1))
	words := make([]string, 5000)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	gaps := []string{" ", " ", " ", " ", " ", " ", ", ", ".\n"}
	var text strings.Builder
	for pick := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1)); text.Len() < starts+transcriptBytes; {
		text.WriteString(words[pick.Uint64()])
		text.WriteString(gaps[random.IntN(len(gaps))])
	}
	return text.String()[:starts+transcriptBytes]
})

// transcript is a session's own stretch of the prose. It costs nothing to make, and little to compare.
func transcript(session int) string {
	return prose()[session*transcriptBytes%starts:][:transcriptBytes]
}

func transcriptKey(session int) string { return "transcript." + strconv.Itoa(session) }
