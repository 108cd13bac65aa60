package sdk

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// answerTimeout is how long a gateway may take over an ordinary call before
// it counts as hung.
const answerTimeout = time.Minute

// request is one call of a route.
type request struct {
	method      string
	path        string // already escaped
	query       any    // a struct, whose JSON members become the parameters
	body        any    // a []byte goes as it is, an io.Reader is streamed, anything else goes as JSON
	contentType string // default: JSON
	accept      string // an answer that is not JSON, which the answer's type reads as a pack.Row

	repeatable bool          // may be sent again when it is unknown whether it was applied
	timeout    time.Duration // of one attempt; default answerTimeout, negative for none
}

const noTimeout time.Duration = -1

func get(path string, query any) request {
	return request{method: http.MethodGet, path: path, query: query, repeatable: true}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func patch(path string, body any) request {
	return request{method: http.MethodPatch, path: path, body: body, repeatable: true}
}

func remove(path string, query any) request {
	return request{method: http.MethodDelete, path: path, query: query}
}

func (r request) safe() request {
	r.repeatable = true
	return r
}

// slow marks a call whose time grows with the job.
func (r request) slow() request {
	r.timeout = noTimeout
	return r
}

// waiting marks a long poll.
func (r request) waiting(ms int64) request {
	r.timeout = answerTimeout + time.Duration(min(max(ms, 0), api.MaxWaitMs))*time.Millisecond
	return r
}

// segment escapes an id as one segment of a path.
func segment(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("%2E", len(id))
	}
	return url.PathEscape(id)
}

func encode(value any) ([]byte, error) {
	encoded, err := json.Marshal(value, api.Lenient)
	if err != nil {
		return nil, unencodable(err)
	}
	return encoded, nil
}

func unencodable(err error) error { return api.Invalidf("the call cannot be written as JSON: %v", err) }

// target returns the path with its query.
func (r request) target() (string, error) {
	if r.query == nil {
		return r.path, nil
	}
	encoded, err := encode(r.query)
	if err != nil {
		return "", err
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(encoded, &members); err != nil {
		return "", unencodable(err)
	}
	parameters := url.Values{}
	for name, value := range members {
		if value.Kind() == '"' {
			value, _ = jsontext.AppendUnquote(nil, value) // it has just been parsed
		}
		parameters.Set(name, string(value))
	}
	return strings.TrimSuffix(r.path+"?"+parameters.Encode(), "?"), nil
}

// call sends a request, with retries, and decodes its answer.
func call[Answer any](ctx context.Context, c *Client, r request) (answer Answer, err error) {
	err = c.retry(ctx, r.repeatable, func(gateway int) (err error) {
		answer, err = exchange[Answer](ctx, c, gateway, r)
		return err
	})
	return answer, err
}

// pages yields the rows of a listing, fetching a page when it is needed.
func pages[Row any](after string, fetch func(after string) (rows []Row, next string, err error)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for cursor, more := after, true; more; {
			rows, next, err := fetch(cursor)
			if err != nil {
				yield(*new(Row), err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			cursor, more = next, next != ""
		}
	}
}
