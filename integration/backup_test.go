//go:build linux || darwin

package integration

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func (g *gateway) backup() (file string) {
	file = filepath.Join(g.t.TempDir(), "postlude.backup")
	g.command("backup", file).succeed()
	return file
}

func TestABackupGoesFromANodeToAClusterAndBack(t *testing.T) {
	t.Parallel()
	first := startGateway(t)
	s := stock(first)
	c := startCluster(t)
	c.follower().command("restore", first.backup()).succeed()
	file := c.follower().backup()
	s.verify(c.gateway, false)
	c.command("restore", file).refuse("restore into a new deployment")

	last := &gateway{dir: filepath.Join(t.TempDir(), "data")}
	start(t, nil, gatewayBinary, "restore", "--data", last.dir, file).succeed()
	last.serve(t, "127.0.0.1:0")
	s.verify(last, false)
}

func TestABackupUnderLoadIsOfOneMoment(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p := g.install("p")
	for range 200 {
		g.end(rand.Text(), "text")
	}
	worker := start(t, p.env(), role("count")...)
	eventually(t, "the worker is under way", func() bool { return p.status().Processed > 10 })
	file := g.backup()
	worker.kill()

	restored := startGateway(t)
	restored.command("restore", file).succeed()
	totals, err := sdk.OpenKeyed[int64](restored.client(p.token), totalsOptions)
	check(t, err)
	added, _, err := totals.Lookup(t.Context(), "added")
	check(t, err)
	status, err := restored.admin.Consumer(t.Context(), p.consumerID)
	check(t, err)
	if added != status.Processed || status.Processed+status.Pending+status.Leased != 200 {
		t.Errorf("the counter is %d beside %+v", added, status)
	}
}

func TestHalfABackupIsNeverServed(t *testing.T) {
	t.Parallel()
	source := startGateway(t)
	s := stock(source)
	file := source.backup()
	whole, err := os.ReadFile(file)
	check(t, err)
	flipped := bytes.Clone(whole)
	flipped[len(flipped)*3/4] ^= 1

	g := startGateway(t)
	wantEmpty := func(after string) {
		t.Helper()
		if status, err := g.admin.Status(t.Context()); err != nil || status.Sessions > 0 || len(status.Consumers) > 0 {
			t.Fatalf("after %s: %+v, %v", after, status, err)
		}
	}
	for name, damaged := range map[string][]byte{"a flipped bit": flipped, "a cut": whole[:len(whole)-9], "an empty file": nil} {
		g.command("restore", tempFile(t, damaged)).refuse("backup")
		if _, err := g.admin.Restore(t.Context(), bytes.NewReader(damaged)); api.CodeOf(err) != api.CodeInvalidInput {
			t.Errorf("%s gave %v", name, err)
		}
		wantEmpty(name)
	}

	body, feed := io.Pipe()
	defer feed.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.url+"/v1/restore", body)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+g.adminToken)
	request.Header.Set("Content-Type", "application/octet-stream")
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	_, err = feed.Write(whole[:len(whole)-9])
	check(t, err)
	eventually(t, "the restore is under way", func() bool { return g.admin.WithRetryBudget(0).Ready(t.Context()) != nil })
	g.kill()
	g.restart()
	wantEmpty("a kill")

	g.command("restore", file).succeed()
	s.verify(g, false)
}
