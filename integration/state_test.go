//go:build linux || darwin

package integration

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

var totalsOptions = api.KeyedOptions{Namespace: "totals", Retention: api.Retained}

func init() { roles["count"] = countSessions }

// countSessions counts each claim twice over: by an addition, and by a read-modify-write.
func countSessions([]string) error {
	client, err := sdk.FromEnv()
	if err != nil {
		return err
	}
	totals, err := sdk.OpenKeyed[int](client, totalsOptions)
	if err != nil {
		return err
	}
	return client.Work(context.Background(), sdk.WorkOptions{Concurrency: 4, UntilIdle: true}, func(ctx context.Context, job *sdk.Job) error {
		staged := totals.OnAck(job)
		err := errors.Join(staged.Add("added", 1), staged.Update(ctx, "updated", func(old int, _ bool) (int, error) { return old + 1, nil }))
		time.Sleep(rand.N(20 * time.Millisecond)) // the work
		return err
	})
}

func TestACounterIsExactThoughWorkersAndTheGatewayAreKilled(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 10, 40
	g := startGateway(t)
	g.configure(`{"claims": {"leaseMs": 1000, "maxAttempts": 100, "retryBaseMs": 1, "sweepCadenceMs": 50}}`)
	p := g.install("p")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		for i := range perRound {
			g.end(fmt.Sprint(round*perRound+i), "text")
		}
		goal := p.status().Processed + 1 + random.Int64N(perRound/2)
		workers := []*process{start(t, p.env(), role("count")...), start(t, p.env(), role("count")...)}
		eventually(t, "the workers are under way", func() bool { return p.status().Processed >= goal })
		if round%4 == 3 {
			g.kill()
			g.restart()
		}
		for _, worker := range workers {
			worker.kill()
		}
	}
	start(t, p.env(), role("count")...).succeed()

	totals, err := sdk.OpenKeyed[int](p.Client, totalsOptions)
	check(t, err)
	for _, key := range []string{"added", "updated"} {
		if total, _, err := totals.Lookup(t.Context(), key); total != rounds*perRound {
			t.Errorf("%s is %d (%v), want %d", key, total, err, rounds*perRound)
		}
	}
	retried := 0
	for i := range rounds * perRound {
		retried += p.claimOn(fmt.Sprint(i)).AttemptCount - 1
	}
	if t.Logf("%d attempts were repeated", retried); retried == 0 {
		t.Error("no kill interrupted any work, so nothing was shown")
	}
}

func TestTheLargestBlobPassesThroughWhileClaimsFlow(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p := g.install("p")
	blobs, err := sdk.OpenBlobs[string](p.Client, api.BlobOptions{Namespace: "big", MaxEntries: 1, MaxBytesPerEntry: api.MaxBlobBytes, MaxBytesPerNamespace: api.MaxBlobBytes})
	check(t, err)

	// Neither transfer goes on past each tenth until a claim has been through, beside it.
	var claims atomic.Int64
	interleaved := func(content io.Reader) io.Reader {
		var parts []io.Reader
		for range 10 {
			parts = append(parts, io.LimitReader(content, api.MaxBlobBytes/10), interlude(func() {
				g.end(fmt.Sprint(claims.Add(1)), "text")
				p.finish(p.claim())
			}))
		}
		return io.MultiReader(append(parts, content)...)
	}
	sent, received := sha256.New(), sha256.New()
	noise := io.LimitReader(rand.NewChaCha8([32]byte{}), api.MaxBlobBytes)
	check(t, blobs.Register(t.Context(), "k", interleaved(io.TeeReader(noise, sent)), "incompressible"))
	blob, err := blobs.Lookup(t.Context(), "k")
	check(t, err)
	size, err := io.Copy(received, interleaved(blob))
	check(t, errors.Join(err, blob.Close()))
	if size != api.MaxBlobBytes || !bytes.Equal(sent.Sum(nil), received.Sum(nil)) || p.status().Processed != 20 {
		t.Errorf("%d bytes came back, or they differ, with %d claims processed", size, p.status().Processed)
	}

	// A child's rusage would include this process's memory at the fork.
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.cmd.Process.Pid))
	if err != nil {
		t.Skip("the gateway's memory cannot be measured without /proc")
	}
	var peak int64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &peak)
	check(t, err)
	peak <<= 10
	if t.Logf("the gateway's peak memory was %d MB", peak/1e6); peak > 300e6 {
		t.Error("that is over 300 MB")
	}
}

// interlude is an empty reader that does something.
type interlude func()

func (f interlude) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}
