package config

import (
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// Cluster is this gateway's place in a cluster of embedded brokers.
type Cluster struct {
	Name      string
	Listen    string
	Advertise string   // where the others dial it, if not at Listen
	Peers     []string // with or without itself
	Secret    string
}

// Validate refuses a cluster that could not survive the loss of a node.
func (c *Cluster) Validate() error {
	switch {
	case c.Name == "" || c.Listen == "" || len(c.Peers) == 0:
		return api.Invalidf("a cluster's node needs all of --name, --cluster-listen and --peers")
	case len(c.Name) > 63 || strings.ContainsFunc(c.Name, func(r rune) bool { return r <= ' ' || r > '~' }):
		return api.Invalidf("--name %s will not do: use up to 63 ASCII characters and no spaces", quote(c.Name))
	case c.Secret == "":
		return api.Invalidf("a cluster needs POSTLUDE_CLUSTER_SECRET, the same on every node: make one with `openssl rand -hex 32`")
	}
	for _, address := range append([]string{c.Listen}, c.Peers...) {
		_, port, _ := net.SplitHostPort(address) // a bad address has no port
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return api.Invalidf("%s is not a cluster address: use HOST:PORT", quote(address))
		}
	}
	if size := c.Size(); size < 3 {
		return api.Invalidf("--peers makes a cluster of %d, which stops as soon as one node does, since a majority must confirm each write: "+
			"run three nodes, or one with no cluster flags", size)
	}
	return nil
}

// Size is the number of nodes.
func (c *Cluster) Size() int { return len(c.Others()) + 1 }

// Others are the peers that are not this node.
func (c *Cluster) Others() []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.Peers))), c.isSelf)
}

func (c *Cluster) isSelf(peer string) bool {
	if peer == c.Listen || peer == c.Advertise {
		return true
	}
	own, ownErr := net.ResolveTCPAddr("tcp", c.Listen)
	other, otherErr := net.ResolveTCPAddr("tcp", peer)
	if ownErr != nil || otherErr != nil || own.Port != other.Port {
		return false
	} else if own.IP != nil && !own.IP.IsUnspecified() {
		return own.IP.Equal(other.IP)
	}
	local, _ := net.InterfaceAddrs() // without them, only loopback is known to be ours
	return other.IP.IsLoopback() || slices.ContainsFunc(local, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(other.IP)
	})
}

// NATS is an existing NATS to use in place of the embedded broker.
type NATS struct {
	URL    string
	Prefix string // keeps deployments that share it apart

	Creds, NKey, User, Password, Token string
	TLSCert, TLSKey, TLSCA             string

	// Monitors are the servers' monitoring endpoints, which tell whether they sync each write.
	Monitors []string
}

// Validate refuses a missing URL, and a prefix that is not one plain subject token.
func (n *NATS) Validate() error {
	if n.URL == "" {
		return api.Invalidf("--nats-monitor needs --nats: give the servers' URLs, or neither flag for the embedded broker")
	}
	if !plainName.MatchString(n.Prefix) {
		return api.Invalidf("--nats-prefix %s will not do: use up to 63 lower-case letters, digits and dashes", quote(n.Prefix))
	}
	return nil
}
