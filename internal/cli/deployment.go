package cli

import (
	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/internal/node"
)

const clusterSecretVariable = "POSTLUDE_CLUSTER_SECRET"

// deploymentFlags are the flags of serve that say how it is reached and where its broker is.
type deploymentFlags struct {
	TLSCert        string `group:"tls" name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this certificate chain."`
	TLSKey         string `group:"tls" name:"tls-key" placeholder:"FILE" help:"The certificate's private key."`
	AllowPlaintext bool   `group:"tls" help:"Serve plain HTTP beyond loopback."`

	Name             string   `group:"cluster" help:"This node's name. It must stay the same."`
	ClusterListen    string   `group:"cluster" placeholder:"HOST:PORT" help:"Where the other nodes connect."`
	ClusterAdvertise string   `group:"cluster" placeholder:"HOST:PORT" help:"That address as they see it, if it differs."`
	Peers            []string `group:"cluster" placeholder:"HOST:PORT" help:"The cluster addresses of all nodes, with commas."`

	NATS        string   `group:"nats" name:"nats" placeholder:"URL" help:"Use this NATS instead of the embedded one."`
	NATSMonitor []string `group:"nats" name:"nats-monitor" placeholder:"URL" help:"Each server's monitoring endpoint, to verify that it syncs."`
	NATSPrefix  string   `group:"nats" name:"nats-prefix" default:"postlude" placeholder:"NAME" help:"Starts every subject and stream name. Default: ${default}."`
	Creds       string   `group:"nats" env:"NATS_CREDS" placeholder:"FILE" help:"A credentials file."`
	NKey        string   `group:"nats" env:"NATS_NKEY" name:"nkey" placeholder:"FILE" help:"An NKey seed file."`
	User        string   `group:"nats" env:"NATS_USER" help:"A user name."`
	Password    string   `group:"nats" env:"NATS_PASSWORD" help:"That user's password."`
	NATSToken   string   `group:"nats" env:"NATS_TOKEN" name:"nats-token" placeholder:"TOKEN" help:"A token."`
	NATSCert    string   `group:"nats" env:"NATS_CERT" name:"tlscert" placeholder:"FILE" help:"A client certificate."`
	NATSKey     string   `group:"nats" env:"NATS_KEY" name:"tlskey" placeholder:"FILE" help:"That certificate's key."`
	NATSCA      string   `group:"nats" env:"NATS_CA" name:"tlsca" placeholder:"FILE" help:"The authority that signed the servers' certificates."`
}

func (f *deploymentFlags) options(getenv func(string) string) node.Options {
	opts := node.Options{TLSCert: f.TLSCert, TLSKey: f.TLSKey, AllowPlaintext: f.AllowPlaintext, Name: f.Name}
	if f.ClusterListen != "" || f.ClusterAdvertise != "" || len(f.Peers) > 0 || f.Name != "" && f.NATS == "" {
		opts.Cluster = &config.Cluster{
			Name: f.Name, Listen: f.ClusterListen, Advertise: f.ClusterAdvertise, Peers: f.Peers, Secret: getenv(clusterSecretVariable),
		}
	}
	if f.NATS != "" || len(f.NATSMonitor) > 0 {
		opts.NATS = &config.NATS{
			URL: f.NATS, Prefix: f.NATSPrefix, Monitors: f.NATSMonitor,
			Creds: f.Creds, NKey: f.NKey, User: f.User, Password: f.Password, Token: f.NATSToken,
			TLSCert: f.NATSCert, TLSKey: f.NATSKey, TLSCA: f.NATSCA,
		}
	}
	return opts
}
