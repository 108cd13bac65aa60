package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/postlude-dev/postlude/api"
)

const (
	// roomBytes is how much of request bodies is in hand at once.
	roomBytes = 64 << 20
	// A body counts as its length within these bounds, since a small one costs
	// more than its bytes, and a large one is streamed.
	leastShare, mostShare = 32 << 10, api.MaxBodyBytes
	unknownShare          = 1 << 20
	// freeBody spares claims, renewals and long polls the wait.
	freeBody = 1 << 10

	maxQueued = 10_000
	queueTime = 5 * time.Second
	// shareTime is how long a body counts, so that uploads that stall keep nobody out.
	shareTime = 30 * time.Second
)

var errOverloaded = api.Errorf(api.CodeUnavailable, "the gateway is overloaded, and did not take this request; try again")

// room bounds the memory that request bodies take. Those that do not fit wait
// in line unread, which slows their senders, and are refused after a while.
type room struct {
	shares *semaphore.Weighted
	queued atomic.Int64
}

func newRoom() *room { return &room{shares: semaphore.NewWeighted(roomBytes)} }

// admit takes a body's length, or -1. leave must follow the request.
func (r *room) admit(ctx context.Context, length int64) (leave func(), err error) {
	share := min(max(length, leastShare), mostShare)
	if length < 0 {
		share = unknownShare
	} else if length <= freeBody {
		return func() {}, nil
	}
	if !r.shares.TryAcquire(share) && !r.await(ctx, share) {
		return nil, errOverloaded
	}
	release := sync.OnceFunc(func() { r.shares.Release(share) })
	lapse := time.AfterFunc(shareTime, release)
	return func() {
		lapse.Stop()
		release()
	}, nil
}

func (r *room) await(ctx context.Context, share int64) bool {
	defer r.queued.Add(-1)
	if r.queued.Add(1) > maxQueued {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, queueTime)
	defer cancel()
	return r.shares.Acquire(ctx, share) == nil
}

// admitted runs a handler once there is room. Plugins have a room of their
// own, so that a flood of sessions holds up no ack.
func (s *Server) admitted(c *call, handler func(*call) error) error {
	room := s.hostRoom
	if c.token.Role == api.TokenPlugin {
		room = s.pluginRoom
	}
	leave, err := room.admit(c.ctx, c.request.ContentLength)
	if err != nil {
		return err
	}
	defer leave()
	return handler(c)
}
