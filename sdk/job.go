package sdk

import (
	"bytes"
	"context"
	"io"
	"iter"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// Handler does the work of one claim. It returns nil if the claim is
// processed, the result of [Permanent], [Defer] or [Cooldown], or any other
// error for a failure that is worth retrying. It should stop when ctx ends;
// [context.Cause] says why.
type Handler func(ctx context.Context, job *Job) error

// Job is a claim in a handler's hands.
type Job struct {
	api.Claim
	client  *Client
	view    api.View
	inline  bool // the entries came with the claim
	entries []api.Entry

	mu      sync.Mutex
	writes  []api.Write
	derived map[int]derivation // by place in writes
}

// Write stages changes to the plugin's state. They commit with the ack if the
// handler returns nil, and otherwise not at all.
func (j *Job) Write(writes ...api.Write) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writes = append(j.writes, writes...)
}

func (j *Job) staged() []api.Write {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.writes
}

// ReadTranscript yields the entries of the claim's range, in the worker's
// view. [Client.ClaimEntries] gives another view or more of the session.
func (j *Job) ReadTranscript(ctx context.Context) iter.Seq2[api.Entry, error] {
	if !j.inline {
		return j.client.ClaimEntries(ctx, j.ClaimID, api.TranscriptQuery{View: j.view})
	}
	return pages("", func(string) ([]api.Entry, string, error) { return j.entries, "", nil })
}

// OpenTranscript gives what ReadTranscript does, as JSON lines.
func (j *Job) OpenTranscript(ctx context.Context) (io.ReadCloser, error) {
	if !j.inline {
		return j.client.ClaimTranscript(ctx, j.ClaimID, api.TranscriptQuery{View: j.view})
	}
	var text bytes.Buffer
	for i := range j.entries {
		if err := json.MarshalWrite(&text, &j.entries[i], api.Lenient); err != nil {
			return nil, unencodable(err)
		}
		text.WriteByte('\n')
	}
	return io.NopCloser(&text), nil
}
