package server

import (
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

// step is the transaction of one call in a batch.
type step[Out any] func(*ledger.Ledger) (Out, error)

// batchRoute adds a route that takes many calls shaped like In. Each is
// prepared from its own JSON, so that a bad one fails alone, and then all run
// as separate transactions in one append. cleanUp, if not nil, runs after that.
func batchRoute[In, Out any](s *Server, pattern string, roles []api.TokenRole, summary string,
	prepare func(*call, jsontext.Value) (run step[Out], cleanUp func(), err error),
) {
	e := endpoint{
		pattern: pattern, roles: roles, summary: summary,
		body: reflect.TypeFor[api.Batch[In]](), answer: reflect.TypeFor[api.BatchResults[Out]](),
	}
	s.handle(e, func(c *call) error {
		calls, err := readBatch[jsontext.Value](c)
		if err != nil {
			return err
		}

		results := make([]api.Result[Out], len(calls))
		var (
			updates []func(*ledger.Ledger) error
			pending []*api.Result[Out]
		)
		for i, body := range calls {
			result := &results[i]
			run, cleanUp, err := prepare(c, body)
			if cleanUp != nil {
				defer cleanUp()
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
		for i, err := range s.dispatch.UpdateEach(c.ctx, updates) {
			if err != nil {
				*pending[i] = api.Result[Out]{Error: s.problem(c, err)}
			}
		}
		return c.answer(api.BatchResults[Out]{Results: results}, nil)
	})
}

func readBatch[Call any](c *call) ([]Call, error) {
	var batch api.Batch[Call]
	if err := c.readJSON(&batch); err != nil {
		return nil, err
	}
	if len(batch.Calls) > api.MaxBatch {
		return nil, api.Errorf(api.CodeTooLarge, "calls has %d items, and the limit is %d", len(batch.Calls), api.MaxBatch)
	}
	return batch.Calls, nil
}
