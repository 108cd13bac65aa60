package server

import (
	"context"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/ledger"
)

// fullStateBatch is the size of answers past which a batch's remaining calls are not made.
const fullStateBatch = 8 << 20

var (
	errBatchFull  = api.Errorf(api.CodeUnavailable, "the batch's answer is full, so this call was not made: send it again")
	errNotInBatch = api.Invalidf("a call that waits, or carries a blob's bytes, cannot go in a batch: use its own route")
)

// batch makes calls in order, each as a transaction of its own. Unlike
// batchRoute's, a batch of reads stays out of the writer's queue.
func (s *stateServer) batch(c *call) (answer api.BatchResults[api.StateAnswer], _ error) {
	calls, err := readCalls[api.StateCall](c)
	if err != nil {
		return answer, err
	}
	answer.Results = make([]api.Result[api.StateAnswer], len(calls))
	var (
		steps   = make([]func(*ledger.Ledger) error, len(calls))
		writing bool
		size    int
	)
	for i, item := range calls {
		request, err := kv.Parse(item.Kind, item.Method, item.Body)
		if err == nil && (request.Streams || request.WaitMs > 0) {
			err = errNotInBatch
		}
		writing = writing || err == nil && request.Writes
		steps[i] = func(l *ledger.Ledger) error {
			if err != nil {
				return err
			} else if size > fullStateBatch {
				return errBatchFull
			}
			result, err := s.run(l, c, request)
			answer.Results[i].Answer = result.StateAnswer
			size += len(result.Value)
			return err
		}
	}

	run := s.viewEach
	if writing {
		run = s.dispatch.UpdateEach
	}
	for i, err := range run(c.ctx, steps) {
		if err != nil {
			answer.Results[i] = api.Result[api.StateAnswer]{Error: s.problem(c, err)}
		}
	}
	return answer, nil
}

// viewEach is UpdateEach for reads, which share one view.
func (s *Server) viewEach(ctx context.Context, steps []func(*ledger.Ledger) error) []error {
	errs := make([]error, len(steps))
	err := s.dispatch.View(ctx, func(l *ledger.Ledger) error {
		for i, step := range steps {
			errs[i] = step(l)
		}
		return nil
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(steps))
	}
	return errs
}
