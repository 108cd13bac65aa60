//go:build linux

package integration

import (
	"context"
	"crypto/sha256"
	"fmt"
	random "math/rand/v2"
	"path/filepath"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/cockroachdb/pebble/v2"

	"github.com/postlude-dev/postlude/sdk"
)

// What the checker can find.
const (
	sessionLost     = "a confirmed session was not worked"
	ackUndone       = "a confirmed ack was undone"
	settledTwice    = "a claim was settled twice"
	counterWrong    = "a counter is not exact"
	notLinearizable = "state is not linearizable"
	copiesDiffer    = "the nodes' Pebbles differ"
	wrongError      = "a call failed with an error that hides the outage"
)

// finishWork settles what the load has left.
func (w *witness) finishWork(t testing.TB) {
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	for i := range uint64(8) {
		workers.Go(func() {
			for dice := random.New(random.NewPCG(0, i)); ctx.Err() == nil; {
				w.work(ctx, w.plugin.Client, dice)
			}
		})
	}
	eventually(t, "all work is settled", func() bool { return w.plugin.status().Settled() })
}

// checkWork compares what callers were told with the counters that their acks wrote.
func (w *witness) checkWork(t testing.TB) {
	totals, err := sdk.OpenKeyed[int](w.plugin.Client, totalsOptions)
	check(t, err)
	counts := map[string]int{}
	for entry, err := range totals.Entries(t.Context()) {
		check(t, err)
		counts[entry.Key] = entry.Value
	}
	total := counts[totalKey]
	delete(counts, totalKey)

	for _, id := range w.confirmed {
		if counts[id] == 0 {
			w.report(sessionLost, "%s", id)
		}
	}
	for id := range w.settled {
		if counts[id] == 0 {
			w.report(ackUndone, "the writes of %s are gone", id)
		}
	}
	for id, count := range counts {
		if count > 1 {
			w.report(settledTwice, "%s was counted %d times", id, count)
		}
	}
	if status := w.plugin.status(); total != len(counts) || int64(total) != status.Processed || status.Dead+status.Released > 0 {
		w.report(counterWrong, "the total is %d for %d sessions, and the consumer has %+v", total, len(counts), status)
	}
}

func (w *witness) checkState() {
	if verdict := porcupine.CheckOperationsTimeout(keyedModel, w.history, patience); verdict != porcupine.Ok {
		w.report(notLinearizable, "the history of %d calls is %s", len(w.history), verdict)
	}
}

// checkCopies stops the cluster and compares its Pebbles. The writer's upkeep
// may slip a change in between two stops, but only a real difference lasts.
func (w *witness) checkCopies(c *cluster) {
	for tries := 1; ; tries++ {
		writer := c.writer()
		for _, m := range c.others(writer) {
			m.terminate()
		}
		writer.terminate()
		digests := map[string][]string{}
		for _, m := range c.nodes {
			digest := digestRows(c.t, m.dir)
			digests[digest] = append(digests[digest], m.name)
		}
		if len(digests) == 1 {
			return
		} else if tries == 4 {
			w.report(copiesDiffer, "%v", digests)
			return
		}
		c.start().awaitWhole()
	}
}

// digestRows leaves out the table '0', which holds a node's own position.
func digestRows(t testing.TB, dir string) string {
	db, err := pebble.Open(filepath.Join(dir, "pebble"), &pebble.Options{ReadOnly: true, Logger: quietPebble{pebble.DefaultLogger}})
	check(t, err)
	defer db.Close()
	rows, err := db.NewIter(nil)
	check(t, err)
	digest, count := sha256.New(), 0
	for rows.First(); rows.Valid(); rows.Next() {
		if rows.Key()[0] != '0' {
			fmt.Fprintf(digest, "%x %x\n", rows.Key(), rows.Value())
			count++
		}
	}
	check(t, rows.Close())
	return fmt.Sprintf("%d rows, %.8x", count, digest.Sum(nil))
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

func (w *witness) summary() (lines []string) {
	for promise, cases := range w.findings {
		lines = append(lines, fmt.Sprintf("%s, %d times: %q", promise, len(cases), cases[:min(len(cases), 3)]))
	}
	return lines
}
