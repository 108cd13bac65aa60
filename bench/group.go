package main

import (
	"context"
	"runtime"
)

// grouper does for a peer what Postlude's SDK does for its callers:
// concurrent calls travel in one request, and a lone call leaves at once.
type grouper[Answer any] struct{ calls chan groupedCall[Answer] }

type groupedCall[Answer any] struct {
	session int
	reply   chan groupReply[Answer]
}

type groupReply[Answer any] struct {
	answers map[int]Answer
	err     error
}

// newGrouper makes one call of send at a time, until ctx ends. Answers are by session.
func newGrouper[Answer any](ctx context.Context, send func(context.Context, []int) (map[int]Answer, error)) grouper[Answer] {
	g := grouper[Answer]{make(chan groupedCall[Answer], 4096)}
	go func() {
		for calls := g.gather(ctx); calls != nil; calls = g.gather(ctx) {
			sessions := make([]int, len(calls))
			for i, call := range calls {
				sessions[i] = call.session
			}
			answers, err := send(ctx, sessions)
			for _, call := range calls {
				call.reply <- groupReply[Answer]{answers, err}
			}
		}
	}()
	return g
}

// gather waits for a call, and takes those that are waiting with it.
func (g grouper[Answer]) gather(ctx context.Context) (calls []groupedCall[Answer]) {
	select {
	case first := <-g.calls:
		calls = append(calls, first)
	case <-ctx.Done():
		return nil
	}
	runtime.Gosched() // callers wake together
	for range len(g.calls) {
		calls = append(calls, <-g.calls)
	}
	return calls
}

func (g grouper[Answer]) call(ctx context.Context, session int) (answer Answer, err error) {
	reply := make(chan groupReply[Answer], 1)
	g.calls <- groupedCall[Answer]{session, reply}
	select {
	case r := <-reply:
		return r.answers[session], r.err
	case <-ctx.Done():
		return answer, context.Cause(ctx)
	}
}
