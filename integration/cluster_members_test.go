//go:build linux || darwin

package integration

import (
	"bytes"
	"crypto/rand"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

func TestAClusterThatCannotSurviveIsRefused(t *testing.T) {
	t.Parallel()
	pair := planCluster(t, 2, nil).nodes[0]
	pair.launch()
	pair.refuse("a cluster of 2")

	open := planCluster(t, 3, nil).nodes[0]
	open.env = nil
	open.launch()
	open.refuse("POSTLUDE_CLUSTER_SECRET")
}

func TestOnlyTheSecretAdmitsANode(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	stranger := c.follower()
	stranger.terminate()
	stranger.env = append(stranger.env, "POSTLUDE_CLUSTER_SECRET="+rand.Text())
	stranger.launch()
	eventually(t, "the node says what is wrong", func() bool { return strings.Contains(stranger.stderr.String(), "POSTLUDE_CLUSTER_SECRET") })
	c.find("down", func(n api.Node) bool { return n.Name == stranger.name && n.Role == api.NodeDown })
	if stranger.ready() == nil {
		t.Error("a node with another secret is ready")
	}

	plain, err := net.Dial("tcp", c.writer().listen)
	check(t, err)
	defer plain.Close()
	check(t, plain.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(plain, "CONNECT {}\r\nPING\r\n")
	check(t, err)
	if answer, _ := io.ReadAll(plain); bytes.Contains(answer, []byte("PONG")) || bytes.Contains(answer, []byte("INFO")) {
		t.Errorf("the cluster's port answered a plain client with %q", answer)
	}
}

func TestASingleNodesDataBecomesAClusters(t *testing.T) {
	t.Parallel()
	alone := startGateway(t)
	s := stock(alone)
	alone.terminate()

	c := planCluster(t, 3, nil)
	heir := c.nodes[1]
	heir.dir = alone.dir
	c.start().awaitWhole()
	heir.terminate()
	s.verify(c.gateway, true)

	heir.flags = nil
	start(t, nil, gatewayBinary, "serve", "--data", heir.dir, "--listen", "127.0.0.1:0").refuse("the cluster node")
}

func TestEveryNodeCanBeReplacedInTurn(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	s := stock(c.gateway)
	c.end("purged", "text")
	_, err := c.admin.PurgeSession(t.Context(), "purged") // which trims the journal
	check(t, err)

	for _, m := range c.nodes {
		c.awaitWhole()
		m.terminate()
		check(t, os.RemoveAll(m.dir))
		m.restart()
		if !strings.Contains(m.stderr.String(), "restoring a snapshot") {
			t.Errorf("%s came back without a snapshot", m.name)
		}
	}
	s.verify(c.gateway, true)
}

func TestANodeCanBeReplacedAtANewAddress(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.awaitWhole()
	s := stock(c.gateway)
	moved := c.writer()
	moved.kill()
	c.writer()
	c.end("meanwhile", "text")
	s.texts["meanwhile"] = "text"

	old, fresh := moved.listen, reserveAddress(t)
	restartWithNewAddress := func(m *member) {
		for i, flag := range m.flags {
			m.flags[i] = strings.ReplaceAll(flag, old, fresh)
		}
		m.restart()
	}
	moved.dir = filepath.Join(t.TempDir(), "empty")
	restartWithNewAddress(moved)
	for _, m := range c.others(moved) {
		c.awaitWhole()
		m.terminate()
		c.end("large", s.texts["large"]) // a duplicate, which only the new node's vote can confirm
		restartWithNewAddress(m)
	}
	s.verify(moved.gateway, true)
	if status, err := c.admin.Status(t.Context()); err != nil || len(status.Nodes) != len(c.nodes) {
		t.Errorf("the status lists %+v, %v", status.Nodes, err)
	}
}

func TestPurgedTextLeavesEveryNodesFiles(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.awaitWhole()
	secret := rand.Text() + rand.Text()
	c.end("small", secret)
	for _, m := range c.nodes {
		eventually(t, "the text can be found at all", func() bool { return len(filesWith(t, m.dir, secret)) > 0 })
	}
	absent := c.follower()
	absent.terminate()
	_, err := c.admin.PurgeSession(t.Context(), "small")
	check(t, err)

	awaitClean := func(m *member) {
		eventually(t, "the text has left "+m.name, func() bool { return len(filesWith(t, m.dir, secret)) == 0 })
	}
	for _, m := range c.others(absent) {
		awaitClean(m)
	}
	absent.restart()
	awaitClean(absent)
}

// filesWith finds a text, or enough of it to show through compression.
func filesWith(t testing.TB, dir, text string) (files []string) {
	pieces := slices.Collect(slices.Chunk([]byte(text), 16))[:3]
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder, or a file that has just gone
		if slices.ContainsFunc(pieces, func(piece []byte) bool { return bytes.Contains(content, piece) }) {
			files = append(files, path)
		}
		return nil
	}))
	return files
}

func TestANodesNewAdminTokenEndsItsOld(t *testing.T) {
	t.Parallel()
	m := startCluster(t).follower()
	var admins []*sdk.Client
	for range 2 {
		token := rand.Text() + rand.Text()
		m.kill()
		m.env = append(m.env, "POSTLUDE_ADMIN_TOKEN="+token)
		m.restart()
		admins = append(admins, m.client(token))
		_, err := admins[len(admins)-1].Self(t.Context())
		check(t, err)
	}
	if _, err := admins[0].Self(t.Context()); api.CodeOf(err) != api.CodeUnauthenticated {
		t.Errorf("the old token got %v", err)
	}
}
