package main

import (
	"strconv"
	"sync"

	"github.com/postlude-dev/postlude/internal/prose"
)

const (
	transcriptBytes = 4096
	// starts is a prime, so that many sessions pass before a transcript comes again.
	starts = 16_777_213
)

var corpus = sync.OnceValue(func() string { return prose.Make(starts + transcriptBytes) })

// transcript is a session's own stretch of the corpus. It costs nothing to make, and little to compare.
func transcript(session int) string {
	return corpus()[session*transcriptBytes%starts:][:transcriptBytes]
}

func transcriptKey(session int) string { return "transcript." + strconv.Itoa(session) }
