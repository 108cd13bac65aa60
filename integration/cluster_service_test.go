//go:build linux || darwin

package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// unread is a body that notes whether it was asked for.
type unread struct{ asked atomic.Bool }

func (u *unread) Read([]byte) (int, error) {
	u.asked.Store(true)
	return 0, io.EOF
}

func TestAFollowerServesAnyRequest(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.awaitWhole()
	follower := c.follower()
	p := follower.install("p")

	t.Run("a long poll, and a streamed transcript", func(t *testing.T) {
		text := strings.Repeat(rand.Text(), 20_000)
		var host sync.WaitGroup
		defer host.Wait()
		host.Go(func() {
			entries := func(yield func(api.Entry, error) bool) {
				for i := 0; i < 20 && yield(api.Entry{Role: api.RoleUser, Text: text}, nil); i++ {
					time.Sleep(10 * time.Millisecond) // a slow host
				}
			}
			if _, err := follower.admin.StreamSession(t.Context(), api.SessionHeader{SessionID: "a/b c%2F?"}, entries, nil); err != nil {
				t.Error(err)
			}
		})
		claim := p.claim()
		if claim.ToSeq != 20 || p.firstText(claim) != text {
			t.Errorf("got %d entries, or other text", claim.ToSeq)
		}
		if p.finish(claim); p.claimOn("a/b c%2F?").State != api.StateProcessed {
			t.Error("the ack was lost")
		}
	})
	t.Run("a large blob", func(t *testing.T) {
		content := noise(10 << 20)
		check(t, openFiles(t, p.Client).Register(t.Context(), "k", bytes.NewReader(content), 0))
		if !bytes.Equal(readBlob(t, p.Client, "k"), content) {
			t.Error("the blob came back changed")
		}
	})
	t.Run("a refused upload is not asked for", func(t *testing.T) {
		body := new(unread)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, follower.url+"/v1/restore", body)
		check(t, err)
		request.ContentLength = 1 << 20
		request.Header.Set("Expect", "100-continue")
		transport := &http.Transport{ExpectContinueTimeout: patience}
		defer transport.CloseIdleConnections()
		response, err := transport.RoundTrip(request)
		check(t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusUnauthorized || body.asked.Load() {
			t.Errorf("got %s; the body was asked for: %v", response.Status, body.asked.Load())
		}
	})
	t.Run("a stream of notices", func(t *testing.T) {
		follower.end("noticed", "text")
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		for _, err := range p.Notices(ctx, api.NoticeQuery{}) {
			check(t, err)
			return
		}
		t.Error("no notice came")
	})
	t.Run("status", func(t *testing.T) {
		follower.kill()
		c.find("down", func(n api.Node) bool { return n.Name == follower.name && n.Role == api.NodeDown })
		// If it led the journal, the others are joining until the election is over.
		for _, row := range []string{follower.name + ` +down`, `\w+ +writer`, `\w+ +follower`} {
			eventually(t, "status has a row like "+row, func() bool {
				return regexp.MustCompile("(?m)^" + row).MatchString(c.command("status").succeed())
			})
		}
	})
}

func TestARollingRestartCostsNoAttempt(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.configure(`{"claims": {"leaseMs": 15000}}`)
	p := c.install("p")
	c.end("held", "text")
	held := p.claim()

	ctx, stop := context.WithCancel(t.Context())
	var (
		callers sync.WaitGroup
		ended   atomic.Int64
	)
	defer callers.Wait()
	defer stop()
	producing, stopProducing := context.WithCancel(ctx)
	defer stopProducing()
	for range 3 {
		callers.Go(func() {
			for ; producing.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if _, err := c.admin.EndSession(ctx, session(fmt.Sprint(ended.Add(1)), "text")); err != nil && ctx.Err() == nil {
					t.Error(err)
				}
			}
		})
	}
	for _, m := range c.nodes {
		// Each worker starts at another node, so that some claims are forwarded.
		client, err := sdk.New(m.url+","+c.url, p.token)
		check(t, err)
		defer client.Close()
		callers.Go(func() {
			err := client.Work(ctx, sdk.WorkOptions{Concurrency: 4}, func(_ context.Context, job *sdk.Job) error {
				if job.AttemptCount != 1 {
					t.Errorf("session %s came with attempt %d", job.SessionID, job.AttemptCount)
				}
				time.Sleep(20 * time.Millisecond) // the work
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}

	for _, next := range []func() *member{c.follower, c.writer, c.leader, c.writer, c.follower, c.writer} {
		c.awaitWhole()
		goal := p.status().Processed + 20
		eventually(t, "work flows", func() bool { return p.status().Processed >= goal })
		m := next()
		m.terminate()
		m.restart()
	}
	stopProducing()
	p.finish(held)
	eventually(t, "all work is settled", func() bool { return p.status().Processed == ended.Load()+1 })
	if s := p.status(); s.Lapses+s.Failures > 0 {
		t.Errorf("got %d lapses and %d failures", s.Lapses, s.Failures)
	}
}

func TestWithoutAMajorityNothingIsAnswered(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.end("before", "text")
	writer := c.writer()
	for _, m := range c.others(writer) {
		m.signal(syscall.SIGSTOP)
	}
	hasty := writer.admin.WithRetryBudget(0)
	if _, err := hasty.Session(t.Context(), "before"); api.CodeOf(err) != api.CodeUnavailable {
		t.Errorf("a read as the majority was lost gave %v", err)
	}
	_, err := hasty.EndSession(t.Context(), session("during", "text"))
	if api.CodeOf(err) != api.CodeUnavailable || writer.ready() == nil {
		t.Errorf("a write gave %v, and /readyz %v", err, writer.ready())
	}
	if status, _ := writer.request("", http.MethodGet, "/healthz", nil); status != http.StatusOK {
		t.Errorf("/healthz gave %d", status)
	}

	for _, m := range c.others(writer) {
		m.signal(syscall.SIGCONT)
	}
	if _, err := c.admin.Session(t.Context(), "during"); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("the refused write gave %v later", err)
	}
}

func TestFiveNodesSurviveTheLossOfTwo(t *testing.T) {
	t.Parallel()
	c := planCluster(t, 5, nil).start()
	c.awaitWhole()
	p := c.install("p")
	large := strings.Repeat(rand.Text(), 20_000)
	c.end("s", large)
	writer, other := c.writer(), c.leader()
	if other == writer {
		other = c.follower()
	}
	writer.kill()
	other.kill()
	c.writer()
	claim := p.claim()
	if p.firstText(claim) != large {
		t.Error("the transcript came back changed")
	}
	p.finish(claim)
}
