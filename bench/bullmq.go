package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const bullMQDir = "bullmq"

func (t *tools) prosePath() string { return filepath.Join(t.scratch, "prose.txt") }

func (t *tools) buildBullMQ(ctx context.Context) (err error) {
	if t.node != "" {
		return nil
	}
	if err := t.findRedis(ctx); err != nil {
		return err
	}
	if t.node, err = find("node", "Node.js 20 or later"); err != nil {
		return err
	}
	npm, err := find("npm", "npm")
	if err != nil {
		return err
	}
	log.Print("building the BullMQ client")
	if finish(ctx, command(npm, "--prefix", bullMQDir, "ls")) != nil {
		if err := finish(ctx, command(npm, "--prefix", bullMQDir, "ci", "--include=dev", "--no-audit", "--no-fund")); err != nil {
			return err
		}
	}
	if err := finish(ctx, command(npm, "--prefix", bullMQDir, "run", "build")); err != nil {
		return err
	}
	return os.WriteFile(t.prosePath(), []byte(corpus()), 0o600)
}

// bullMQQueue directs Node processes that run bullmq/client.ts, which describes the messages.
// Each has a share of the producers and of the consumers. They pace and time their own calls.
type bullMQQueue struct {
	*rig
	orders    []io.Writer
	obeyed    chan struct{}
	tally     atomic.Pointer[tally]
	completed atomic.Int64
}

func startBullMQ(ctx context.Context, r *rig) (queue, error) {
	port, err := r.startRedis(ctx)
	if err != nil {
		return nil, err
	}
	// Node works on one core, so throughput needs several processes, as long as Redis keeps its own.
	shares := min(consumers, max(1, runtime.NumCPU()/2))
	if r.scenario.paced() {
		shares = 1
	}
	q := &bullMQQueue{rig: r, obeyed: make(chan struct{}, shares)}
	for share := range shares {
		settings, err := json.Marshal(map[string]any{
			"host": loopback, "port": port, "share": share, "shares": shares, "consumers": consumers, "bare": r.bare,
			"prosePath": r.prosePath(), "transcriptBytes": transcriptBytes,
			"producers": r.scenario.producers, "batch": r.scenario.batch, "intervalMs": r.scenario.interval.Milliseconds(),
		})
		if err != nil {
			return nil, err
		}
		node := command(r.node, "--max-semi-space-size=64", filepath.Join(bullMQDir, "build", "client.js"), string(settings))
		orders, err := node.StdinPipe()
		if err != nil {
			return nil, err
		}
		reports, err := node.StdoutPipe()
		if err != nil {
			return nil, err
		}
		if err := r.launch(node, syscall.SIGKILL, &r.clients); err != nil {
			return nil, err
		}
		q.orders = append(q.orders, orders)
		go q.listen(reports)
	}
	return q, q.order(ctx, `{"do": "connect"}`)
}

// listen passes a process's reports on, until it ends.
func (q *bullMQQueue) listen(reports io.Reader) {
	for lines := jsontext.NewDecoder(reports); ; {
		var report struct {
			Sent []struct {
				At       float64 `json:"at"`
				Sessions []int   `json:"sessions"`
			} `json:"sent"`
			Handled   [][3]float64 `json:"handled"`
			Completed int64        `json:"completed"`
			Obeyed    bool         `json:"obeyed"`
		}
		if json.UnmarshalDecode(lines, &report) != nil {
			return
		}
		for _, call := range report.Sent {
			q.tally.Load().sent(call.At, call.Sessions...)
		}
		for _, claim := range report.Handled {
			q.tally.Load().handled(claim[0], int(claim[1]), int(claim[2]))
		}
		q.completed.Add(report.Completed)
		if report.Obeyed {
			q.obeyed <- struct{}{}
		}
	}
}

// order returns when every process has carried it out.
func (q *bullMQQueue) order(ctx context.Context, line string) error {
	for _, orders := range q.orders {
		fmt.Fprintln(orders, line) // a process that has ended fails the run itself
	}
	for range q.orders {
		select {
		case <-q.obeyed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (q *bullMQQueue) produce(ctx context.Context, t *tally) error {
	q.tally.Store(t)
	return q.order(ctx, fmt.Sprintf(`{"do": "produce", "first": %d, "sessions": %d}`, t.first, t.sessions))
}

func (q *bullMQQueue) work(ctx context.Context, t *tally) (func(), error) {
	q.tally.Store(t)
	return func() { _ = q.order(ctx, `{"do": "stop"}`) }, q.order(ctx, `{"do": "work"}`)
}

// acked counts the workers' completed events, each of which follows Redis's reply.
func (q *bullMQQueue) acked(context.Context) (int, error) { return int(q.completed.Load()), nil }
