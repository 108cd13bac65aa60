//go:build linux || darwin

package command

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Each order travels on a line of its own: a set of pipes whose far ends go to
// the guardian over its socket. These are their places.
const (
	stdin = iota
	stdout
	stderr
	orders
	reports
	pipeCount
)

// startReport is the guardian's first answer to a command.
type startReport struct {
	PID   int
	Errno syscall.Errno
}

// endReport follows once the command's group is gone.
type endReport struct {
	Status  syscall.WaitStatus
	Stopped bool // the caller hung up before the command had ended
}

// line is the caller's side of one order.
type line struct {
	pipes   [pipeCount]*os.File
	reports *gob.Decoder
}

// send gives the guardian an order.
func send(o order) (*line, error) {
	l := &line{}
	err := l.connect()
	if err == nil {
		err = gob.NewEncoder(l.pipes[orders]).Encode(o)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	l.reports = gob.NewDecoder(l.pipes[reports])
	return l, nil
}

func (l *line) connect() error {
	var fds [pipeCount]int
	for i := range l.pipes {
		near, far, err := os.Pipe()
		if err != nil {
			return err
		}
		if i == stdin || i == orders {
			near, far = far, near
		}
		defer far.Close()
		l.pipes[i], fds[i] = near, int(far.Fd()) // Fd makes it blocking, as programs expect
	}
	return ours.pass(fds[:])
}

// hangUp asks the guardian to stop the command, if it still runs.
func (l *line) hangUp() { _ = l.pipes[orders].Close() }

func (l *line) Close() {
	for _, pipe := range l.pipes {
		_ = pipe.Close() // some are closed already
	}
}

// ours is this process's guardian. It starts with the first order, and its
// socket closes only when this process ends.
var ours link

type link struct {
	mu      sync.Mutex
	socket  *net.UnixConn
	process *os.Process
}

// pass sends file descriptors to the guardian, replacing one that was killed.
func (k *link) pass(fds []int) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	write := func() error {
		_, _, err := k.socket.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
		return err
	}
	if k.socket != nil {
		if err := write(); !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
			return err
		}
		_, _ = k.socket.Close(), k.process.Kill()
		_, _ = k.process.Wait()
		k.socket = nil
	}
	if err := k.start(); err != nil {
		return fmt.Errorf("start the process that guards commands: %w", err)
	}
	return write()
}

func (k *link) start() error {
	self, err := executable()
	if err != nil {
		return err
	}
	near, far, err := socketPair()
	if err != nil {
		return err
	}
	defer near.Close()
	defer far.Close()
	guardian := &exec.Cmd{
		Path: self, Args: []string{guardianName}, ExtraFiles: []*os.File{far},
		// Neither Ctrl-C nor a signal to our group reaches another session.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := guardian.Start(); err != nil {
		return err
	}
	k.process = guardian.Process
	k.socket, err = unixConn(near)
	return err
}

func socketPair() (near, far *os.File, err error) {
	// A child that inherited our end would keep the guardian from seeing us die.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "guardian"), os.NewFile(uintptr(fds[1]), "caller"), nil
}

func unixConn(socket *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}
