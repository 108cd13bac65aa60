//go:build linux

package integration

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// network carries all traffic between nodes, and can cut it.
//
// Each node advertises only its proxy, so the addresses that NATS gossips lead
// here too. TLS hides who is calling, so the caller is looked up in /proc.
type network struct {
	t   testing.TB
	cut sync.Map // of pairs of names
}

// front starts a node's proxy and returns its address.
func (n *network) front(to *member) string {
	listener, err := net.Listen("tcp", reserveAddress(n.t))
	check(n.t, err)
	n.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go n.carry(conn, to)
		}
	}()
	return listener.Addr().String()
}

func (n *network) sever(a *member, others ...*member) {
	for _, b := range others {
		n.cut.Store([2]string{a.name, b.name}, true)
		n.cut.Store([2]string{b.name, a.name}, true)
	}
}

func (n *network) heal() { n.cut.Clear() }

func (n *network) carry(caller net.Conn, to *member) {
	defer caller.Close()
	link := [2]string{callerName(caller), to.name}
	if link[0] == "" {
		return // it has ended already
	}
	n.awaitLink(link)
	callee, err := net.Dial("tcp", to.listen)
	if err != nil {
		return
	}
	go n.pump(link, caller, callee)
	n.pump(link, callee, caller)
}

// pump holds bytes back during a cut, and even the hang-up, as a dead cable does.
func (n *network) pump(link [2]string, to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		count, readErr := from.Read(buffer)
		n.awaitLink(link)
		if _, err := to.Write(buffer[:count]); err != nil || readErr != nil {
			return
		}
	}
}

func (n *network) awaitLink(link [2]string) {
	for _, cut := n.cut.Load(link); cut && n.t.Context().Err() == nil; _, cut = n.cut.Load(link) {
		time.Sleep(20 * time.Millisecond)
	}
}

// callerName gives the --name of this test's child at the other end of a connection.
func callerName(conn net.Conn) string {
	table, _ := os.ReadFile("/proc/net/tcp") // what cannot be read names nobody
	ends := fmt.Sprintf(":%04X 0100007F:%04X ", conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port)
	_, row, found := strings.Cut(string(table), ends)
	if !found {
		return ""
	}
	const inodeColumn = 6
	socket := "socket:[" + strings.Fields(row[:min(len(row), 120)])[inodeColumn] + "]"
	for pid, name := range launched.Range {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(descriptor); target == socket {
				return name.(string)
			}
		}
	}
	return ""
}
