package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	loopback = "127.0.0.1"
	// patience bounds every wait. Only a failing run uses it up.
	patience = time.Minute
)

// rig is one run of one system: its folder, its processes and what else must be closed.
type rig struct {
	*tools
	scenario scenario
	bare     bool
	fail     func(error) // ends the run from any goroutine

	dir              string
	ended            int   // sessions so far
	servers, clients []int // process ids
	closers          []func()
	closing          atomic.Bool
}

func (r *rig) onClose(f func()) { r.closers = append(r.closers, f) }

func (r *rig) close() {
	r.closing.Store(true)
	for _, f := range slices.Backward(r.closers) {
		f()
	}
}

// command makes a process that hears of Ctrl-C only from this one.
func command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// launch starts a process that runs until the rig closes and sends it stop. An earlier end fails the run.
func (r *rig) launch(cmd *exec.Cmd, stop syscall.Signal, group *[]int) error {
	var output bytes.Buffer
	if cmd.Stderr = &output; cmd.Stdout == nil {
		cmd.Stdout = &output
	}
	dieWithParent(cmd.SysProcAttr, stop)
	if err := cmd.Start(); err != nil {
		return err
	}
	*group = append(*group, cmd.Process.Pid)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState says the same
		if !r.closing.Load() {
			r.fail(fmt.Errorf("%s ended early (%s):\n%s", filepath.Base(cmd.Path), cmd.ProcessState, &output))
		}
	}()
	r.onClose(func() {
		_ = cmd.Process.Signal(stop) // it may have ended
		<-ended
	})
	return nil
}

// serve launches a server and waits until ready succeeds.
func (r *rig) serve(ctx context.Context, cmd *exec.Cmd, stop syscall.Signal, ready func() error) error {
	if err := r.launch(cmd, stop, &r.servers); err != nil {
		return err
	}
	return poll(ctx, filepath.Base(cmd.Path), ready)
}

// finish runs a command to its end, or interrupts it and its children when ctx ends.
func finish(ctx context.Context, cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) })()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, &output)
	}
	return nil
}

func find(program, install string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH: install %s, or leave this system out with --systems", program, install)
	}
	return path, nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// poll repeats try until it succeeds.
func poll(ctx context.Context, what string, try func() error) error {
	for deadline := time.Now().Add(patience); ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if err := try(); err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
	}
	return context.Cause(ctx)
}

func remove(dir string) {
	if err := os.RemoveAll(dir); err != nil {
		log.Print(err)
	}
}

// reading is the clock, and the processor time used so far on each side.
type reading struct {
	at             time.Time
	client, server time.Duration
}

func (r *rig) read() reading {
	at := time.Now()
	used := processorTimes()
	total := func(pids []int) (sum time.Duration) {
		for _, pid := range pids {
			sum += used[pid].own + used[pid].children
		}
		return sum
	}
	return reading{at: at, client: used[os.Getpid()].own + total(r.clients), server: total(r.servers)}
}

type processorTime struct{ own, children time.Duration }

func listening(port string) func() error {
	return func() error {
		conn, err := net.Dial("tcp", loopback+":"+port)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
