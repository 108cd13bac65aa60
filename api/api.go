// Package api holds the wire types and error codes that the gateway and its
// clients share. Times are Unix milliseconds.
package api

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// DefaultAddress is where a gateway listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7480"

// JSONLines is the content type of transcripts and of streamed answers.
const JSONLines = "application/x-ndjson"

// Lenient replaces broken Unicode instead of refusing it. Hosts cut text in
// the middle of a character, and that must not cost a session.
var Lenient json.Options = jsontext.AllowInvalidUTF8(true)

// Limits on what a request may carry.
const (
	MaxIDBytes         = 1024      // a session id, lane id, session key, agent id or scope
	MaxScopes          = 64        // on one session
	MaxEntryBytes      = 256 << 20 // one transcript entry as JSON
	MaxEntries         = 2_000_000 // in one session
	MaxTranscriptBytes = 16 << 30  // in one request
	MaxBodyBytes       = 16 << 20  // any body that is not streamed
	MaxBatch           = 1000      // calls in a batch, claims in an answer, rows in a page
	MaxSessionIDs      = 10_000    // in one question about pins, or one backfill
	MaxWaitMs          = 300_000   // a longer wait is cut to this
	MaxErrorBytes      = 4096      // the end of a longer error is kept
	MaxInlineBytes     = 64 << 10  // a transcript that comes with its claim

	// MaxDurationMs is a hundred years, far from where arithmetic overflows.
	MaxDurationMs = 100 * 365 * 24 * 3600 * 1000
)

// Batch carries calls that succeed or fail one by one.
type Batch[T any] struct {
	Calls []T `json:"calls"`
}

// BatchResults answers a Batch, in its order.
type BatchResults[T any] struct {
	Results []Result[T] `json:"results"`
}

// Result is the answer to one call of a Batch.
type Result[T any] struct {
	Answer T      `json:"answer,omitzero"`
	Error  *Error `json:"error,omitzero"`
}

// Page selects a part of a listing.
type Page struct {
	After string `json:"after,omitzero" doc:"The cursor that the previous page returned."`
	Limit int    `json:"limit,omitzero" doc:"Default 100, at most 1000."`
}

// Size is the number of rows to return.
func (p Page) Size() int {
	if p.Limit <= 0 {
		return 100
	}
	return min(p.Limit, MaxBatch)
}
