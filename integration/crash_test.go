//go:build linux || darwin

package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// load is producers and workers that never repeat a call, so that only the
// gateway can be the reason why nothing is lost.
type load struct {
	t         *testing.T
	confirmed sync.Map // ids of sessions
	acked     sync.Map // ids of sessions whose ack was confirmed
	acks      atomic.Int64
}

// produce ends sessions until the gateway is gone.
func (l *load) produce(host *sdk.Client) {
	for {
		id := rand.Text()
		if _, err := host.EndSession(l.t.Context(), session(id, "about "+id)); err != nil {
			return
		}
		l.confirmed.Store(id, true)
	}
}

// work takes one claim at a time until ctx ends or the gateway is gone.
func (l *load) work(ctx context.Context, worker *sdk.Client) {
	for {
		claims, err := worker.Claim(ctx, api.ClaimRequest{WaitMs: 1000, Inline: api.ViewFull})
		if err != nil {
			return
		}
		for _, claim := range claims {
			if !strings.Contains(string(claim.Entries), "about "+claim.SessionID) {
				l.t.Errorf("session %s came with the entries %s", claim.SessionID, claim.Entries)
			}
			if _, err := worker.Ack(ctx, claim.ClaimID, api.Ack{Kind: api.AckProcessed}); err != nil {
				continue
			}
			if _, again := l.acked.Swap(claim.SessionID, true); again {
				l.t.Errorf("session %s was processed after a confirmed ack", claim.SessionID)
			}
			l.acks.Add(1)
		}
	}
}

func TestKillingTheGatewayUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	g.configure(`{"claims": {"leaseMs": 1000, "maxAttempts": 100, "retryBaseMs": 1, "sweepCadenceMs": 50}}`)
	direct, viaAgent := g.install("direct"), g.install("via-agent")
	agent := viaAgent.startAgent(role("echo"), "--concurrency", "4")
	host, worker := g.admin.WithRetryBudget(0), direct.WithRetryBudget(0)

	l := &load{t: t}
	var callers sync.WaitGroup
	defer callers.Wait()
	defer func() { g.kill() }()
	for round := range int64(6) {
		for range 4 {
			callers.Go(func() { l.produce(host) })
			callers.Go(func() { l.work(t.Context(), worker) })
		}
		target := l.acks.Load() + 20 + 7*round
		eventually(t, "work flows", func() bool { return l.acks.Load() >= target })
		g.kill()
		callers.Wait()
		g.restart()
		for id := range l.acked.Range {
			if claim := direct.claimOn(id.(string)); claim.State != api.StateProcessed {
				t.Fatalf("the confirmed ack of %s was undone: it is %s", id, claim.State)
			}
		}
	}

	for range 8 {
		callers.Go(func() { l.work(t.Context(), worker) })
	}
	eventually(t, "all work is settled", func() bool { return direct.status().Settled() && viaAgent.status().Settled() })
	agent.terminate()
	printed := agent.stdout.String()
	for key := range l.confirmed.Range {
		id := key.(string)
		if direct.claimOn(id).State != api.StateProcessed || viaAgent.claimOn(id).State != api.StateProcessed || !strings.Contains(printed, "about "+id) {
			t.Errorf("the confirmed session %s was not worked by both plugins", id)
		}
	}
}

func TestARestartRebuildsWhatWasDeleted(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p := g.install("p")
	g.end("done", "text")
	p.finish(p.claim())
	g.end("dead", "text")
	_, err := p.Ack(t.Context(), p.claim().ClaimID, api.Ack{Kind: api.AckFailed, Error: "no", Retryable: new(false)})
	check(t, err)
	g.end("held", "text")
	held := p.claim()
	waiting := map[string]string{"large": strings.Repeat(rand.Text(), 100_000)}
	for i := range 20 {
		waiting[fmt.Sprint("small-", i)] = rand.Text()
	}
	for id, text := range waiting {
		g.end(id, text)
	}

	g.kill()
	check(t, os.RemoveAll(findFolder(t, g.dir, "pebble")))
	g.restart()

	for range len(waiting) {
		claim := p.claim()
		if want, known := waiting[claim.SessionID]; !known || p.firstText(claim) != want {
			t.Fatalf("session %s came twice, or with other text", claim.SessionID)
		}
		delete(waiting, claim.SessionID)
		p.finish(claim)
	}
	p.finish(held)
	if s := p.status(); s.Processed != 23 || s.Dead != 1 || !s.Settled() {
		t.Errorf("got %+v, want 23 processed and 1 dead", s)
	}
}

func findFolder(t *testing.T, root, name string) (found string) {
	t.Helper()
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == name {
			found = path
			return fs.SkipAll
		}
		return err
	}))
	if found == "" {
		t.Fatalf("the data directory has no folder %s", name)
	}
	return found
}
