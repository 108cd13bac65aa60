package sdk

import (
	"context"
	"errors"
	"iter"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

const sessionsPath = "/v1/sessions"

func sessionPath(id string) string { return sessionsPath + "/" + segment(id) }

// EndSession hands over an ended session, and returns once it is on disk.
// Concurrent calls travel together.
func (c *Client) EndSession(ctx context.Context, session api.Session) (api.SessionEnded, error) {
	packed, err := packSession(&session)
	if err != nil {
		return api.SessionEnded{}, err
	}
	if packed == nil || len(packed) > largeCall {
		return call[api.SessionEnded](ctx, c, post(sessionsPath, &session).safe().slow())
	}
	return c.sessions.do(ctx, packed, true)
}

// packSession returns a session as a call of an [api.Packed] batch, or nil if it is too large for one.
func packSession(session *api.Session) ([]byte, error) {
	const framing = 32
	header, err := encode(&session.SessionHeader)
	size := len(header) + framing
	for i := range session.Entries {
		size += len(session.Entries[i].Text) + framing
	}
	if err != nil || size > maxBatchBytes {
		return nil, err
	}
	return new(pack.Codec).Append(make([]byte, 0, size), pack.RowFunc(func(c *pack.Codec) {
		pack.Group(c, func(c *pack.Codec) {
			pack.Bytes(c, &header)
			for i := range session.Entries {
				pack.Group(c, session.Entries[i].Fields)
			}
		})
	})), nil
}

// EndSessions hands over any number of sessions and returns their results in
// the same order. A session that is refused fails alone, in its result. An
// error means that the rest could not be sent; the results so far come with it.
func (c *Client) EndSessions(ctx context.Context, sessions []api.Session) ([]api.Result[api.SessionEnded], error) {
	results := make([]api.Result[api.SessionEnded], 0, len(sessions))
	for len(results) < len(sessions) {
		rest := sessions[len(results):]
		calls := leadingCalls(rest)
		answers, batchErr := c.sessions.send(ctx, c.current(), calls)
		for i := range max(len(calls), 1) {
			if batchErr == nil && i < len(answers) && (answers[i].Error == nil || !transient(answers[i].Error)) {
				results = append(results, answers[i])
				continue
			}
			// What a batch did not settle goes by itself, with retries.
			ended, err := c.EndSession(ctx, rest[i])
			problem, _ := errors.AsType[*api.Error](err)
			if err != nil && (problem == nil || transient(err) || unauthorized(err)) {
				return results, err
			}
			results = append(results, api.Result[api.SessionEnded]{Answer: ended, Error: problem})
		}
	}
	return results, nil
}

// leadingCalls packs as many of the first sessions as one batch can take, which may be none.
func leadingCalls(sessions []api.Session) [][]byte {
	var b batch[api.SessionEnded]
	for i := range sessions {
		packed, _ := packSession(&sessions[i]) // one that fails goes by itself
		if packed == nil || !b.fits(packed) {
			break
		}
		b.add(packed)
	}
	return b.calls
}

func unauthorized(err error) bool {
	code := api.CodeOf(err)
	return code == api.CodeUnauthenticated || code == api.CodeForbidden
}

// Session says where a session stands with each consumer.
func (c *Client) Session(ctx context.Context, id string) (api.SessionInfo, error) {
	return call[api.SessionInfo](ctx, c, get(sessionPath(id), nil))
}

// Sessions yields every session that matches, newest first. The query's Limit is the size of a page.
func (c *Client) Sessions(ctx context.Context, query api.SessionQuery) iter.Seq2[api.SessionSummary, error] {
	return pages(query.After, func(after string) ([]api.SessionSummary, string, error) {
		page := query
		page.After = after
		list, err := call[api.SessionList](ctx, c, get(sessionsPath, page))
		return list.Sessions, list.Next, err
	})
}

// PurgeSession erases a session's text, whatever pins it, and blocks its return.
func (c *Client) PurgeSession(ctx context.Context, id string) (api.Purged, error) {
	return call[api.Purged](ctx, c, remove(sessionPath(id), nil).safe().slow())
}

// Pins says which of the sessions are still pinned, and which were never received.
func (c *Client) Pins(ctx context.Context, sessionIDs []string) (api.Pins, error) {
	return call[api.Pins](ctx, c, post("/v1/pins", api.PinQuery{SessionIDs: sessionIDs}).safe())
}
