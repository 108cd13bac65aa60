//go:build linux || darwin

package command

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// run has the guardian carry out the order, and watches the limits meanwhile.
func run(ctx context.Context, o order, opts Options) (*Result, error) {
	line, err := send(o)
	if err != nil {
		return nil, &StartError{o.Argv[0], err}
	}
	defer line.Close()
	var started startReport
	if err := line.reports.Decode(&started); err != nil {
		return nil, lostGuardian(err)
	} else if started.Errno != 0 {
		return nil, &StartError{o.Argv[0], explain(started.Errno)}
	}

	streams := openStreams(line, opts)
	var ended endReport
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = line.reports.Decode(&ended)
	}()
	reason := watch(ctx, opts, streams.heard, done)
	line.hangUp()
	<-done
	if err != nil {
		_ = syscall.Kill(-started.PID, syscall.SIGKILL) // the group may be gone already
		return nil, errors.Join(lostGuardian(err), streams.finish(&Result{}))
	}
	result := ended.result(reason)
	result.PID = started.PID
	return result, streams.finish(result)
}

// watch returns when the run is done, or when there is a reason to stop it.
func watch(ctx context.Context, opts Options, heard, done <-chan struct{}) Termination {
	limit := after(opts.Timeout)
	for {
		select {
		case <-heard:
		case <-after(opts.NoOutputTimeout):
			return NoOutputTimeout
		case <-limit:
			return TimedOut
		case <-ctx.Done():
			return Signaled
		case <-done:
			return Exited
		}
	}
}

// after is time.After, except that no limit never passes.
func after(limit time.Duration) <-chan time.Time {
	if limit <= 0 {
		return nil
	}
	return time.After(limit)
}

func (r endReport) result(reason Termination) *Result {
	result := &Result{Code: r.Status.ExitStatus(), Killed: r.Stopped, Termination: Exited}
	if r.Status.Signaled() {
		result.Termination, result.Signal = Signaled, unix.SignalName(r.Status.Signal())
	}
	if r.Stopped {
		result.Termination = reason
		if reason != Signaled && result.Code <= 0 {
			result.Code = CodeTimeout
		}
	}
	return result
}

// explain adds the likely cause of an error from exec, given that the program was found.
func explain(errno syscall.Errno) error {
	switch errno {
	case syscall.ENOENT:
		return fmt.Errorf("%w: check its working directory, and the interpreter on its #! line (which must not end in CRLF)", errno)
	case syscall.ENOEXEC:
		return fmt.Errorf("%w: a script needs a first line such as #!/bin/sh, with no byte order mark", errno)
	}
	return errno
}

func lostGuardian(err error) error {
	return fmt.Errorf("the process that guards commands has ended: %w", err)
}
