package main

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

type asynqQueue struct {
	*rig
	// redis puts concurrent commands in one pipeline, in order. A command waits only when its result is read.
	redis    redis.UniversalClient
	producer *asynq.Client
}

func startAsynq(ctx context.Context, r *rig) (queue, error) {
	port, err := r.startRedis(ctx)
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: loopback + ":" + port, PoolSize: 512})
	r.onClose(func() { _ = client.Close() })
	pipelined, err := client.AsyncAutoPipelineWithOptions(&redis.AutoPipelineOptions{MaxBatchSize: 1000, MaxBatchBytes: 1 << 20, FullDuplex: true})
	if err != nil {
		return nil, err
	}
	return &asynqQueue{rig: r, redis: pipelined, producer: asynq.NewClientFromRedisClient(pipelined)}, nil
}

func (q *asynqQueue) produce(ctx context.Context, t *tally) error {
	return q.scenario.drive(ctx, t, q.enqueue)
}

// enqueue sends each transcript ahead of its tasks. asynq has no batch call, so the pipeline makes the batch.
func (q *asynqQueue) enqueue(ctx context.Context, sessions []int) error {
	var calls errgroup.Group
	for _, session := range sessions {
		if !q.bare {
			calls.Go(q.redis.Set(ctx, transcriptKey(session), transcript(session), 0).Err)
		}
		task := asynq.NewTask("claim", strconv.AppendInt(nil, int64(session), 10))
		for consumer := range consumers {
			calls.Go(func() error {
				_, err := q.producer.EnqueueContext(ctx, task, asynq.Queue(consumerName(consumer)))
				return err
			})
		}
	}
	return calls.Wait()
}

func (q *asynqQueue) work(_ context.Context, t *tally) (func(), error) {
	// A server fetches one task at a time, so speed comes from having many.
	each, poll := 32, 20*time.Millisecond
	if q.scenario.paced() {
		each, poll = 1, time.Millisecond
	}
	var servers []*asynq.Server
	stop := func() {
		var stopping sync.WaitGroup
		for _, server := range servers {
			stopping.Go(server.Shutdown)
		}
		stopping.Wait()
	}
	for i := range each * consumers {
		consumer := i % consumers
		server := asynq.NewServerFromRedisClient(q.redis, asynq.Config{
			Concurrency: 8, Queues: map[string]int{consumerName(consumer): 1}, TaskCheckInterval: poll, LogLevel: asynq.FatalLevel,
		})
		err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
			session, err := strconv.Atoi(string(task.Payload()))
			if err != nil {
				return err
			}
			return q.deliver(t, consumer, session, func() (string, error) { return q.redis.Get(ctx, transcriptKey(session)).Result() })
		}))
		if err != nil {
			stop()
			return nil, err
		}
		servers = append(servers, server)
	}
	return stop, nil
}

// acked reads the counters that asynq raises as it removes a task. Its Inspector would also sample memory.
func (q *asynqQueue) acked(ctx context.Context) (total int, err error) {
	for consumer := range consumers {
		processed, err := q.redis.Get(ctx, "asynq:{"+consumerName(consumer)+"}:processed").Int()
		if err != nil && !errors.Is(err, redis.Nil) {
			return 0, err
		}
		total += processed
	}
	return total, nil
}
