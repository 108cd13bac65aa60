//go:build linux || darwin

package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	random "math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
)

// cluster is several `gateway serve` that share their data. Its embedded
// gateway has no process, and gives clients that fail over among all nodes.
type cluster struct {
	*gateway
	nodes []*member
}

// member is one node. Its embedded gateway gives clients of that node alone.
type member struct {
	*gateway
	name, binary      string
	listen, advertise string // for the other nodes
	env               []string
}

// startCluster returns three nodes once all are ready.
func startCluster(t testing.TB) *cluster {
	t.Helper()
	return planCluster(t, 3, nil).start()
}

// planCluster starts nothing. If front is set, it gives the address at which the others dial a node.
func planCluster(t testing.TB, size int, front func(*member) string) *cluster {
	t.Helper()
	c := planGateways(t, size)
	var peers []string
	for _, m := range c.nodes {
		m.listen = reserveAddress(t)
		if m.advertise = m.listen; front != nil {
			m.advertise = front(m)
		}
		peers = append(peers, m.advertise)
	}
	secret := rand.Text()
	for _, m := range c.nodes {
		m.env = append(m.env, "POSTLUDE_CLUSTER_SECRET="+secret)
		m.flags = []string{"--cluster-listen", m.listen, "--cluster-advertise", m.advertise, "--peers", strings.Join(peers, ",")}
	}
	return c
}

// planGateways gives each node a name, a directory and an address, and leaves its broker open.
func planGateways(t testing.TB, count int) *cluster {
	t.Helper()
	token := rand.Text() + rand.Text()
	reach := func(url string) *gateway {
		g := &gateway{process: &process{t: t}, url: url, adminToken: token}
		g.admin = g.client(token)
		return g
	}
	c := new(cluster)
	var urls []string
	for i := range count {
		m := &member{gateway: reach("http://" + reserveAddress(t)), name: string(rune('a' + i)), binary: gatewayBinary, env: []string{"POSTLUDE_ADMIN_TOKEN=" + token}}
		m.dir = filepath.Join(t.TempDir(), m.name)
		c.nodes, urls = append(c.nodes, m), append(urls, m.url)
	}
	c.gateway = reach(strings.Join(urls, ","))
	return c
}

// reserveAddress gives a loopback port that stays free while its node is down.
// It is below those that the system hands out, and other tests see its UDP twin taken.
func reserveAddress(t testing.TB) string {
	for {
		address := fmt.Sprint("127.0.0.1:", 12_000+random.IntN(20_000))
		twin, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = twin.Close() })
		if listener, err := net.Listen("tcp", address); err == nil {
			check(t, listener.Close())
			return address
		}
	}
}

// start launches every node, and then waits for them all.
func (c *cluster) start() *cluster {
	c.t.Helper()
	for _, m := range c.nodes {
		m.launch()
	}
	for _, m := range c.nodes {
		m.await()
	}
	return c
}

// launched gives the name of each node by its process id.
var launched sync.Map

func (m *member) launch() {
	m.t.Helper()
	argv := []string{m.binary, "serve", "--name", m.name, "--data", m.dir, "--listen", strings.TrimPrefix(m.url, "http://")}
	m.process = start(m.t, m.env, append(argv, m.flags...)...)
	launched.Store(m.cmd.Process.Pid, m.name)
}

func (m *member) await() {
	m.t.Helper()
	eventually(m.t, m.name+" is ready", func() bool {
		if !m.running() {
			m.t.Fatalf("%s ended while starting", m.name)
		}
		_, _, announced := config.FindGateway(m.dir)
		return announced && m.ready() == nil
	})
}

// restart starts a node that has ended, and waits for it.
func (m *member) restart() {
	m.t.Helper()
	m.launch()
	m.await()
}

// ready asks /readyz once.
func (m *member) ready() error {
	ctx, cancel := context.WithTimeout(m.t.Context(), 5*time.Second)
	defer cancel()
	return m.admin.WithRetryBudget(0).Ready(ctx)
}

// find waits until the cluster's status lists a node that matches.
func (c *cluster) find(what string, matches func(api.Node) bool) (found *member) {
	c.t.Helper()
	eventually(c.t, "a node is "+what, func() bool {
		status, err := c.admin.Status(c.t.Context())
		check(c.t, err)
		for _, m := range c.nodes {
			if slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return n.Name == m.name && matches(n) }) {
				found = m
			}
		}
		return found != nil
	})
	return found
}

func (c *cluster) writer() *member {
	c.t.Helper()
	return c.find("the writer", func(n api.Node) bool { return n.Role == api.NodeWriter })
}

func (c *cluster) follower() *member {
	c.t.Helper()
	return c.find("a follower", func(n api.Node) bool { return n.Role == api.NodeFollower })
}

// leader is the node that leads the journal's stream in JetStream.
func (c *cluster) leader() *member {
	c.t.Helper()
	return c.find("the journal's leader", func(n api.Node) bool { return n.Replica == "leader" })
}

func (c *cluster) others(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *member) bool { return other == m })
}

// awaitWhole waits until every node serves, and has a copy of the journal that is current.
func (c *cluster) awaitWhole() {
	c.t.Helper()
	for _, m := range c.nodes {
		m.await()
		c.find(m.name+" with a current copy", func(n api.Node) bool { return n.Name == m.name && (n.Replica == "leader" || n.Replica == "current") })
	}
}
