//go:build linux || darwin

package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/postlude-dev/postlude/api"
)

func init() { roles["nats"] = runNATS }

// runNATS is a stock server with a configuration file.
func runNATS(args []string) error {
	options, err := server.ProcessConfigFile(args[0])
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

// natsServer is a NATS that the gateways do not own.
type natsServer struct {
	*process
	dir, address, monitor string
}

const syncAlways = "sync_interval: always"

func planNATS(t *testing.T) *natsServer {
	return &natsServer{process: &process{t: t}, dir: t.TempDir(), address: reserveAddress(t), monitor: reserveAddress(t)}
}

// start takes lines for the jetstream block, and for the rest of the file.
func (n *natsServer) start(jetStream, rest string) *natsServer {
	n.t.Helper()
	file := filepath.Join(n.dir, "nats.conf")
	settings := fmt.Sprintf("server_name: %q\nlisten: %[1]q\nhttp: %q\njetstream {\nstore_dir: %q\n%s\n}\n%s\n", n.address, n.monitor, n.dir, jetStream, rest)
	check(n.t, os.WriteFile(file, []byte(settings), 0o600))
	n.process = start(n.t, nil, role("nats", file)...)
	eventually(n.t, "NATS is ready", func() bool { return strings.Contains(n.stderr.String(), "Server is ready") })
	return n
}

// gatewaysOn plans gateways that use the servers.
func gatewaysOn(t *testing.T, count int, servers []*natsServer, flags ...string) *cluster {
	var urls, monitors []string
	for _, n := range servers {
		urls, monitors = append(urls, "nats://"+n.address), append(monitors, "http://"+n.monitor)
	}
	c := planGateways(t, count)
	for _, m := range c.nodes {
		m.flags = append([]string{"--nats", strings.Join(urls, ","), "--nats-monitor", strings.Join(monitors, ",")}, flags...)
	}
	return c
}

func (m *member) refuseToStart(words string) {
	m.t.Helper()
	m.launch()
	m.refuse(words)
}

func TestANATSThatCouldLoseWritesIsRefused(t *testing.T) {
	t.Parallel()
	n := planNATS(t).start("", "")
	m := gatewaysOn(t, 1, []*natsServer{n}).nodes[0]
	m.refuseToStart(syncAlways)

	n.kill()
	n.start(syncAlways, "")
	unverified := planGateways(t, 1).nodes[0]
	unverified.flags = []string{"--nats", n.address}
	unverified.refuseToStart("--nats-monitor")
	unverified.flags = append(unverified.flags, "--nats-monitor", "http://"+planNATS(t).start(syncAlways, "").monitor)
	unverified.refuseToStart("no --nats-monitor answers for the connected server")

	m.restart()
	n.kill()
	n.start("", "")
	m.refuse(syncAlways)
}

func TestDeploymentsShareANATSUnderTheirPrefixes(t *testing.T) {
	t.Parallel()
	password := rand.Text()
	access := fmt.Sprintf(`authorization {user: "postlude", password: %q}`, password)
	n := planNATS(t).start(syncAlways, access)
	one := gatewaysOn(t, 2, []*natsServer{n}, "--user", "postlude")
	other := gatewaysOn(t, 1, []*natsServer{n}, "--nats-prefix", "postlude-2", "--user", "postlude", "--password", password)
	one.nodes[0].refuseToStart("Authorization Violation")
	for _, m := range one.nodes {
		m.env = append(m.env, "NATS_PASSWORD="+password)
	}
	one.start()
	other.start()

	s := stock(one.follower().gateway)
	if _, err := other.admin.Session(t.Context(), "small"); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("the other deployment's session gave %v", err)
	}
	theirs := stock(other.gateway)
	one.writer().kill()
	one.writer()
	s.verify(one.gateway, true)

	n.kill()
	n.start(syncAlways, access)
	theirs.verify(other.gateway, true)
}

func natsCluster(t *testing.T) (servers []*natsServer) {
	routes := []string{reserveAddress(t), reserveAddress(t), reserveAddress(t)}
	for _, route := range routes {
		peers := fmt.Sprintf(`cluster {name: c, listen: %q, routes: ["nats://%s"]}`, route, strings.Join(routes, `", "nats://`))
		servers = append(servers, planNATS(t).start(syncAlways, peers))
	}
	return servers
}

func TestStreamsOnANATSClusterHaveThreeReplicas(t *testing.T) {
	t.Parallel()
	servers := natsCluster(t)
	m := gatewaysOn(t, 1, servers).start().nodes[0]
	conn, err := nats.Connect(servers[0].address)
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(t, err)
	configOf := func(name string) jetstream.StreamConfig {
		stream, err := js.Stream(t.Context(), name)
		if check(t, err); stream.CachedInfo().Config.Replicas != 3 {
			t.Errorf("%s has %d replicas", name, stream.CachedInfo().Config.Replicas)
		}
		return stream.CachedInfo().Config
	}
	configOf("POSTLUDE_JOURNAL")
	alone := configOf("POSTLUDE_OBJECTS")
	m.kill()
	alone.Replicas = 1
	_, err = js.UpdateStream(t.Context(), alone)
	check(t, err)
	m.restart()
	configOf("POSTLUDE_OBJECTS")
}

func TestGatewaysOnANATSClusterSurviveAServer(t *testing.T) {
	t.Parallel()
	servers := natsCluster(t)
	c := gatewaysOn(t, 2, servers).start()
	gatewaysOn(t, 1, servers[:1]).nodes[0].refuseToStart("name them all")

	s := stock(c.gateway)
	for _, n := range servers { // the one that holds the claim stream
		if found, _ := filepath.Glob(filepath.Join(n.dir, "jetstream/*/streams/POSTLUDE_CLAIMS_*")); found != nil {
			n.kill()
			c.writer()
			s.verify(c.gateway, true)
			return
		}
	}
	t.Error("no server holds the claim stream")
}

func TestANATSMayAskForACertificate(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	n := planNATS(t).start(syncAlways, fmt.Sprintf(`tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}`, cert, key))
	c := gatewaysOn(t, 1, []*natsServer{n}, "--tlsca", cert)
	m := c.nodes[0]
	m.refuseToStart("connect to NATS")
	m.env = append(m.env, "NATS_CERT="+cert, "NATS_KEY="+key)
	stock(c.start().gateway).verify(c.gateway, true)
}

func TestANATSMayAskForATokenOrAKey(t *testing.T) {
	t.Parallel()
	token, user := rand.Text(), newIdentity(t, nkeys.CreateUser)
	for access, variable := range map[string]string{
		fmt.Sprintf("token: %q", token):                 "NATS_TOKEN=" + token,
		fmt.Sprintf("users: [{nkey: %q}]", user.public): "NATS_NKEY=" + tempFile(t, user.seed()),
	} {
		m := gatewaysOn(t, 1, []*natsServer{planNATS(t).start(syncAlways, "authorization {"+access+"}")}).nodes[0]
		m.refuseToStart("Authorization Violation")
		m.env = append(m.env, variable)
		m.restart()
	}
}
