package server

import (
	"bytes"
	"iter"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/pack"
)

// step is the transaction of one call in a batch. It may be run again after it was undone.
type step[Out any] func(*ledger.Ledger) (Out, error)

// batchRoute adds a route that takes many calls shaped like In. Each is
// prepared from its own bytes, which it must not keep, so that a bad one fails
// alone. Then all run in one append. cleanUp, if not nil, runs after that.
func batchRoute[In, Out any](s *Server, pattern string, roles []api.TokenRole, summary string,
	prepare func(*call, jsontext.Value) (run step[Out], cleanUp func(), err error),
) {
	e := endpoint{
		pattern: pattern, roles: roles, summary: summary,
		body: reflect.TypeFor[api.Batch[In]](), answer: reflect.TypeFor[api.BatchResults[Out]](),
	}
	s.handle(e, func(c *call) error {
		body := takeBuffer()
		defer buffers.Put(body)
		calls, err := readBatch(c, body, func(line []byte, into *jsontext.Value) error { *into = line; return nil })
		if err != nil {
			return err
		}

		results := make([]api.Result[Out], len(calls))
		updates, pending := make([]func(*ledger.Ledger) error, 0, len(calls)), make([]*api.Result[Out], 0, len(calls))
		var cleanUps []func()
		defer func() {
			for _, cleanUp := range cleanUps {
				cleanUp()
			}
		}()
		for i, body := range calls {
			result := &results[i]
			run, cleanUp, err := prepare(c, body)
			if cleanUp != nil {
				cleanUps = append(cleanUps, cleanUp)
			}
			if err != nil {
				result.Error = s.problem(c, err)
				continue
			}
			pending = append(pending, result)
			updates = append(updates, func(l *ledger.Ledger) (err error) {
				result.Answer, err = run(l)
				return err
			})
		}
		for i, err := range s.dispatch.UpdateTogether(c.ctx, updates) {
			if err != nil {
				*pending[i] = api.Result[Out]{Error: s.problem(c, err)}
			}
		}
		return c.answer(api.BatchResults[Out]{Results: results}, nil)
	})
}

var errLongBatch = api.Errorf(api.CodeTooLarge, "calls has more than %d items, which is the limit", api.MaxBatch)

// readBatch takes an api.Batch, or else lines or frames, which need no parsing to be told apart.
func readBatch[Call any](c *call, buffer *bytes.Buffer, fromLine func([]byte, *Call) error) ([]Call, error) {
	body, err := c.readBodyInto(buffer)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	var batch api.Batch[Call]
	if !c.sends(api.JSONLines) && !c.sends(api.Packed) {
		if err = decode(body, &batch); err == nil && len(batch.Calls) > api.MaxBatch {
			err = errLongBatch
		}
		return batch.Calls, err
	}
	for line, err := range c.items(body) {
		if err != nil {
			return nil, explain(err)
		} else if len(batch.Calls) == api.MaxBatch {
			return nil, errLongBatch
		}
		batch.Calls = append(batch.Calls, *new(Call))
		if err := fromLine(line, &batch.Calls[len(batch.Calls)-1]); err != nil {
			return nil, err
		}
	}
	return batch.Calls, nil
}

func (c *call) sends(contentType string) bool {
	return strings.HasPrefix(c.request.Header.Get("Content-Type"), contentType)
}

// items yields the frames of a packed body, or else the lines that are not blank.
func (c *call) items(body []byte) iter.Seq2[[]byte, error] {
	if c.sends(api.Packed) {
		return pack.Frames(body)
	}
	return func(yield func([]byte, error) bool) {
		for line := range bytes.Lines(body) {
			if line = bytes.TrimSpace(line); len(line) > 0 && !yield(line, nil) {
				return
			}
		}
	}
}

// readCalls is readBatch for calls that fail together if one is malformed.
func readCalls[Call any](c *call) ([]Call, error) {
	return readBatch(c, new(bytes.Buffer), func(line []byte, into *Call) error { return decode(line, into) })
}
