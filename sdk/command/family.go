//go:build linux || darwin

package command

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// killPatience bounds the wait for a process that even SIGKILL does not end at
// once, such as one stuck on a dead disk.
const killPatience = 5 * time.Second

// family is the guardian's descendants.
type family struct {
	hurry atomic.Bool // the caller is gone, so commands get no grace
	born  chan struct{}

	mu      sync.Mutex
	leaders map[int]chan syscall.WaitStatus // by process id
}

func newFamily() *family {
	adoptOrphans()
	f := &family{born: make(chan struct{}, 1), leaders: map[int]chan syscall.WaitStatus{}}
	go f.reap()
	return f
}

// start runs a command as the leader of a new process group.
func (f *family) start(o order, stdio []*os.File) (pid int, exited chan syscall.WaitStatus, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	attr := &syscall.ProcAttr{Dir: o.Dir, Env: o.Env, Sys: groupLeader()}
	for _, pipe := range stdio {
		attr.Files = append(attr.Files, pipe.Fd())
		defer pipe.Close()
	}
	if pid, err = syscall.ForkExec(o.Path, o.Argv, attr); err != nil {
		return 0, nil, err
	}
	exited = make(chan syscall.WaitStatus, 1)
	f.leaders[pid] = exited
	select {
	case f.born <- struct{}{}:
	default:
	}
	return pid, exited, nil
}

// reap collects every child, adopted ones too: a group with a zombie in it is not gone.
func (f *family) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-f.born
		}
		f.mu.Lock()
		select {
		case f.leaders[pid] <- status:
		default:
		}
		f.mu.Unlock()
	}
}

// endGroup returns when the command's process group is empty.
func (f *family) endGroup(pid int, grace time.Duration) {
	end(grace, func(signal syscall.Signal) bool {
		if f.hurry.Load() {
			signal = syscall.SIGKILL
		}
		return syscall.Kill(-pid, signal) == nil
	})
}

// forget drops a command whose group is gone. The last one takes with it the
// processes that left their groups, since nothing tells whose they were.
func (f *family) forget(leader int) {
	f.mu.Lock()
	delete(f.leaders, leader)
	f.mu.Unlock()
	end(DefaultKillGrace, func(signal syscall.Signal) (reached bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if len(f.leaders) > 0 {
			return false
		}
		for _, pid := range children() {
			reached = syscall.Kill(pid, signal) == nil || reached
		}
		return reached
	})
}

// end sends SIGTERM, and SIGKILL after the grace, until send reaches nobody.
func end(grace time.Duration, send func(syscall.Signal) (reached bool)) {
	began, signal := time.Now(), syscall.SIGTERM
	for pause := time.Millisecond; send(signal) && time.Since(began) < grace+killPatience; pause = min(2*pause, 20*time.Millisecond) {
		time.Sleep(pause)
		if signal = 0; time.Since(began) >= grace {
			signal = syscall.SIGKILL
		}
	}
}
