package broker

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postlude-dev/postlude/config"
	"github.com/postlude-dev/postlude/lanes"
)

const clusterName = "postlude"

// joinCluster turns the options of a lone server into those of a cluster's node.
func joinCluster(options *server.Options, cluster *config.Cluster) error {
	host, port, err := net.SplitHostPort(cluster.Listen)
	if err != nil {
		return err
	}
	options.Cluster = server.ClusterOpts{
		Name: clusterName, Host: host, Advertise: cluster.Advertise, TLSTimeout: 5,
		// A paused or cut-off node is noticed in seconds, and does not hold up the others' writes.
		PingInterval: time.Second, MaxPingsOut: 3, WriteDeadline: 2 * time.Second,
		PoolSize: 1, Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}
	if options.Cluster.Port, err = strconv.Atoi(port); err != nil {
		return err
	}
	if options.Cluster.TLSConfig, err = secretTLS(cluster.Secret); err != nil {
		return fmt.Errorf("derive the cluster's certificate: %w", err)
	}
	// A new cluster takes its size from the number of routes, so one to itself is included.
	for _, peer := range append(cluster.Others(), cluster.Listen) {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: peer})
	}
	options.ServerName, options.Tags = cluster.Name, []string{nodeTag(cluster.Name)}

	// A clustered server insists on a client port. Nobody else knows this token.
	options.DontListen, options.Host, options.Port = false, "127.0.0.1", server.RANDOM_PORT
	options.Authorization = rand.Text()
	return nil
}

func nodeTag(name string) string { return "node:" + lanes.Token(name) }

// secretTLS derives one key and certificate from the cluster secret, and
// trusts nothing else. So holding the secret is what admits a node, the
// secret itself is never sent, and there are no certificates to hand out.
func secretTLS(secret string) (*tls.Config, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("postlude cluster key 1"), 200_000, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: clusterName}, DNSNames: []string{clusterName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: certificate}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		ServerName: clusterName, MinVersion: tls.VersionTLS13,
	}, nil
}
