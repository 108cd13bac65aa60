package sdk

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// SessionTranscript opens a session's transcript as JSON lines. One that is
// cut short ends with an error, never with io.EOF.
func (c *Client) SessionTranscript(ctx context.Context, id string, query api.TranscriptQuery) (io.ReadCloser, error) {
	return c.open(ctx, get(sessionPath(id)+"/transcript", query))
}

// SessionEntries yields the entries of SessionTranscript.
func (c *Client) SessionEntries(ctx context.Context, id string, query api.TranscriptQuery) iter.Seq2[api.Entry, error] {
	return lines[api.Entry](ctx, func() (io.ReadCloser, error) { return c.SessionTranscript(ctx, id, query) })
}

// ClaimTranscript opens the transcript of a claim whose lease is held, as JSON lines.
func (c *Client) ClaimTranscript(ctx context.Context, claimID string, query api.TranscriptQuery) (io.ReadCloser, error) {
	return c.open(ctx, get(claimPath(claimID)+"/transcript", query))
}

// ClaimEntries yields the entries of ClaimTranscript.
func (c *Client) ClaimEntries(ctx context.Context, claimID string, query api.TranscriptQuery) iter.Seq2[api.Entry, error] {
	return lines[api.Entry](ctx, func() (io.ReadCloser, error) { return c.ClaimTranscript(ctx, claimID, query) })
}

// lines yields the values of a stream of JSON lines, however long each is.
func lines[Line any](ctx context.Context, open func() (io.ReadCloser, error)) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		body, err := open()
		if err != nil {
			yield(*new(Line), err)
			return
		}
		defer body.Close()
		decoder := jsontext.NewDecoder(body, api.Lenient)
		for {
			var line Line
			switch err := json.UnmarshalDecode(decoder, &line); {
			case errors.Is(err, io.EOF):
				return
			case err != nil && ctx.Err() != nil:
				yield(line, ctx.Err())
				return
			case err != nil:
				yield(line, &linkError{api.Errorf(api.CodeUnavailable, "the gateway's answer broke off: %v", err), []error{err}})
				return
			case !yield(line, nil):
				return
			}
		}
	}
}
