package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
)

const anyLoopbackPort = "127.0.0.1:0"

// flushTimeout lets answers that are already written leave before their connections close.
const flushTimeout = 100 * time.Millisecond

func (n *Node) listen() error {
	listener, err := net.Listen("tcp", cmp.Or(n.opts.Listen, api.DefaultAddress))
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	n.address, n.name = address.String(), n.opts.name(address.Port)
	secure, err := n.opts.tls(address)
	if err != nil {
		return errors.Join(err, listener.Close())
	}

	if secure != nil {
		n.onClose(n.serve(tls.NewListener(listener, secure), &http.Server{Handler: http.HandlerFunc(n.route)}))
		// Commands and workers on this machine get a port of their own, as the certificate need not name it.
		if listener, err = net.Listen("tcp", anyLoopbackPort); err != nil {
			return err
		}
		address = listener.Addr().(*net.TCPAddr)
	}
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	n.url = "http://" + address.String()
	n.onClose(n.serve(listener, &http.Server{Handler: http.HandlerFunc(n.route)}))
	return nil
}

func (o *Options) name(port int) string {
	if o.Cluster != nil {
		return o.Cluster.Name
	} else if o.NATS == nil {
		return "gateway"
	}
	host, _ := os.Hostname() // the port is name enough without it
	return cmp.Or(o.Name, net.JoinHostPort(host, strconv.Itoa(port)))
}

// tls returns nil where plain text is acceptable.
func (o *Options) tls(address *net.TCPAddr) (*tls.Config, error) {
	switch {
	case o.TLSCert != "" && o.TLSKey != "":
		certificate, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
	case o.TLSCert+o.TLSKey != "":
		return nil, api.Invalidf("--tls-cert and --tls-key go together")
	case !address.IP.IsLoopback() && !o.AllowPlaintext:
		return nil, api.Invalidf("--listen %s would carry tokens and transcripts over the network in plain text: "+
			"give --tls-cert and --tls-key, or --allow-plaintext if something else protects the way", o.Listen)
	}
	return nil, nil
}

// serve runs an HTTP server until stop is called.
func (n *Node) serve(listener net.Listener, server *http.Server) (stop func() error) {
	server.ReadHeaderTimeout, server.IdleTimeout, server.MaxHeaderBytes = 10*time.Second, 5*time.Minute, 64<<10
	server.ErrorLog = n.log.Named("http").StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug})
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.log.Error("the listener has failed", "error", err)
		}
	})
	return func() error {
		defer serving.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	}
}
