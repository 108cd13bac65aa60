//go:build linux || darwin

package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"runtime"
	"testing"
	"time"
)

// selfSigned writes a certificate for 127.0.0.1 that is its own authority.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	write := func(kind string, der []byte) string {
		return tempFile(t, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return write("CERTIFICATE", cert), write("PRIVATE KEY", key)
}

func TestTheAPIServesTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux takes its authorities from SSL_CERT_FILE")
	}
	t.Parallel()
	cert, key := selfSigned(t)
	address := reserveAddress(t)
	g := &gateway{dir: t.TempDir(), flags: []string{"--tls-cert", cert, "--tls-key", key}}
	g.serve(t, address)
	status := func(url string, env ...string) *process {
		return start(t, append(env, "POSTLUDE_TOKEN="+g.adminToken), gatewayBinary, "status", "--url", url)
	}
	status("https://"+address, "SSL_CERT_FILE="+cert).succeed()
	status("https://" + address).refuse("no secure connection")
	status("http://" + address).refuse("check the URL")
	start(t, nil, gatewayBinary, "status", "--data", g.dir).succeed()
}

func TestPlainTextBeyondLoopbackMustBeAskedFor(t *testing.T) {
	t.Parallel()
	serve := func(flags ...string) *process {
		return start(t, nil, append([]string{gatewayBinary, "serve", "--data", t.TempDir(), "--listen", ":0"}, flags...)...)
	}
	serve().refuse("--allow-plaintext")
	cert, _ := selfSigned(t)
	serve("--tls-cert", cert).refuse("go together")
	serve("--tls-cert", cert, "--tls-key", cert).refuse("--tls-key")

	g := &gateway{dir: t.TempDir(), flags: []string{"--allow-plaintext"}}
	g.serve(t, ":0")
	g.end("s", "text")
}
