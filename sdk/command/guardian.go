//go:build linux || darwin

package command

import (
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// guardianName is the argv[0] that makes a process the guardian.
const guardianName = "postlude-guardian"

func init() {
	// A program with borrowed rights must not run commands for whoever starts it.
	if len(os.Args) != 1 || os.Args[0] != guardianName || os.Geteuid() != os.Getuid() || os.Getegid() != os.Getgid() {
		return
	}
	inherited := os.NewFile(3, "caller")
	socket, err := unixConn(inherited)
	if err != nil || inherited.Close() != nil {
		os.Exit(1)
	}
	// Caught rather than ignored, since commands would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	(&guardian{family: newFamily()}).serve(socket)
	os.Exit(0)
}

// guardian is the parent of every command, so none ever runs unknown to it.
type guardian struct {
	family *family

	mu        sync.Mutex
	abandoned []string // folders that the caller did not remove
}

// serve takes orders until the caller is gone, and then cleans up after it.
func (g *guardian) serve(socket *net.UnixConn) {
	var serving sync.WaitGroup
	rights := make([]byte, syscall.CmsgSpace(4*pipeCount))
	for {
		n, size, _, _, err := socket.ReadMsgUnix(make([]byte, 1), rights)
		if n == 0 || err != nil {
			break
		}
		pipes := receive(rights[:size])
		serving.Go(func() { g.obey(pipes) })
	}
	g.family.hurry.Store(true)
	serving.Wait()
	for _, folder := range g.abandoned {
		_ = os.RemoveAll(folder) // nobody is left to tell
	}
}

func receive(rights []byte) (pipes []*os.File) {
	messages, _ := syscall.ParseSocketControlMessage(rights)
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message)
		for place, fd := range fds {
			if place == orders {
				_ = syscall.SetNonblock(fd, true) // waiting on it then takes no thread
			}
			pipes = append(pipes, os.NewFile(uintptr(fd), "line"))
		}
	}
	return pipes
}

func (g *guardian) obey(pipes []*os.File) {
	for _, pipe := range pipes {
		defer pipe.Close()
	}
	var o order
	if len(pipes) != pipeCount || gob.NewDecoder(pipes[orders]).Decode(&o) != nil {
		return
	}
	if o.Folder != "" {
		g.guard(o.Folder, pipes)
	} else {
		g.run(o, pipes)
	}
}

// guard waits for a byte on stdin, which says that the caller has removed the folder.
func (g *guardian) guard(folder string, pipes []*os.File) {
	awaitHangUp(pipes[orders])
	if _, err := pipes[stdin].Read(make([]byte, 1)); err != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.abandoned = append(g.abandoned, folder)
	}
}

// run ignores failures to report: a caller that cannot hear has hung up too.
func (g *guardian) run(o order, pipes []*os.File) {
	answers := gob.NewEncoder(pipes[reports])
	pid, exited, err := g.family.start(o, pipes[:stderr+1])
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		_ = answers.Encode(startReport{Errno: errno})
		return
	}
	_ = answers.Encode(startReport{PID: pid})

	hungUp := make(chan struct{})
	go func() {
		awaitHangUp(pipes[orders])
		close(hungUp)
	}()
	var report endReport
	select {
	case report.Status = <-exited:
	case <-hungUp:
		report.Stopped = true
	}
	g.family.endGroup(pid, o.Grace)
	if report.Stopped {
		report.Status = <-exited
	}
	g.family.forget(pid)
	_ = answers.Encode(report)
}

func awaitHangUp(pipe *os.File) { _, _ = io.Copy(io.Discard, pipe) }
