package main

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type riverClaim struct {
	Consumer int `json:"consumer"`
	Session  int `json:"session"`
}

func (riverClaim) Kind() string { return "claim" }

type riverQueue struct {
	*rig
	pool      *pgxpool.Pool
	producer  *river.Client[pgx.Tx]
	completed atomic.Int64
}

func startRiver(ctx context.Context, r *rig) (queue, error) {
	pool, err := r.startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	q := &riverQueue{rig: r, pool: pool}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: q.config().Logger})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	_, err = pool.Exec(ctx, `CREATE TABLE transcripts (session bigint PRIMARY KEY, body bytea NOT NULL);
		ALTER TABLE transcripts ALTER body SET STORAGE PLAIN`) // compressing costs more than it saves
	if err != nil {
		return nil, err
	}
	q.producer, err = river.NewClient(riverpgxv5.New(pool), q.config())
	return q, err
}

func (q *riverQueue) config() *river.Config {
	cooldown := 50 * time.Millisecond
	if q.scenario.backlog {
		cooldown = 2 * time.Millisecond
	} else if q.scenario.paced() {
		cooldown = time.Millisecond
	}
	return &river.Config{
		FetchCooldown:     cooldown,
		FetchPollInterval: max(cooldown, 20*time.Millisecond),
		Logger:            slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}
}

func (q *riverQueue) produce(ctx context.Context, t *tally) error {
	if q.scenario.batch > 1 {
		err := q.scenario.drive(ctx, t, q.insert)
		if err == nil && q.scenario.backlog {
			// A backlog that had built up over time would have its statistics.
			_, err = q.pool.Exec(ctx, "ANALYZE river_job")
		}
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	inserts := newGrouper(ctx, func(ctx context.Context, sessions []int) (map[int]struct{}, error) {
		return nil, q.insert(ctx, sessions)
	})
	return q.scenario.drive(ctx, t, func(ctx context.Context, sessions []int) error {
		_, err := inserts.call(ctx, sessions[0])
		return err
	})
}

// insert copies in the transcripts and their jobs, in one transaction.
func (q *riverQueue) insert(ctx context.Context, sessions []int) error {
	var jobs []river.InsertManyParams
	for consumer := range consumers {
		options := &river.InsertOpts{Queue: consumerName(consumer)}
		for _, session := range sessions {
			jobs = append(jobs, river.InsertManyParams{Args: riverClaim{consumer, session}, InsertOpts: options})
		}
	}
	return pgx.BeginFunc(ctx, q.pool, func(tx pgx.Tx) error {
		if err := q.store(ctx, tx, sessions); err != nil {
			return err
		}
		_, err := q.producer.InsertManyFastTx(ctx, tx, jobs)
		return err
	})
}

func (q *riverQueue) store(ctx context.Context, tx pgx.Tx, sessions []int) (err error) {
	row := func(i int) ([]any, error) { return []any{sessions[i], []byte(transcript(sessions[i]))}, nil }
	switch {
	case q.bare:
	case len(sessions) == 1: // a COPY takes more round trips
		values, _ := row(0)
		_, err = tx.Exec(ctx, "INSERT INTO transcripts VALUES ($1, $2)", values...)
	default:
		_, err = tx.CopyFrom(ctx, pgx.Identifier{"transcripts"}, []string{"session", "body"}, pgx.CopyFromSlice(len(sessions), row))
	}
	return err
}

func (q *riverQueue) transcripts(ctx context.Context, sessions []int) (map[int]string, error) {
	rows, _ := q.pool.Query(ctx, "SELECT session, body FROM transcripts WHERE session = ANY($1)", sessions) // ForEachRow gives the error
	var (
		session int
		body    pgtype.DriverBytes
	)
	found := make(map[int]string, len(sessions))
	_, err := pgx.ForEachRow(rows, []any{&session, &body}, func() error {
		found[session] = string(body)
		return nil
	})
	return found, err
}

func (q *riverQueue) work(ctx context.Context, t *tally) (func(), error) {
	config := q.config()
	config.Workers, config.Queues = river.NewWorkers(), map[string]river.QueueConfig{}
	reading, stopReading := context.WithCancel(ctx)
	q.onClose(stopReading)
	var reads [consumers]grouper[string]
	for consumer := range consumers {
		config.Queues[consumerName(consumer)] = river.QueueConfig{MaxWorkers: 2000}
		reads[consumer] = newGrouper(reading, q.transcripts)
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[riverClaim]) error {
		return q.deliver(t, job.Args.Consumer, job.Args.Session, func() (string, error) {
			return reads[job.Args.Consumer].call(ctx, job.Args.Session)
		})
	}))
	client, err := river.NewClient(riverpgxv5.New(q.pool), config)
	if err != nil {
		return nil, err
	}
	// River announces a completion after its commit, and drops what the channel has no room for.
	events, _ := client.SubscribeConfig(&river.SubscribeConfig{Kinds: []river.EventKind{river.EventKindJobCompleted}, ChanSize: t.sessions * consumers})
	go func() {
		for range events { // until the client stops
			q.completed.Add(1)
		}
	}()
	return func() { _ = client.Stop(context.Background()) }, client.Start(ctx)
}

func (q *riverQueue) acked(context.Context) (int, error) { return int(q.completed.Load()), nil }
