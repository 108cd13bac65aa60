// Package command runs programs so that nothing of them is left behind.
//
// Each command leads its own process group, which ends with the run. That
// holds even if the caller is killed, because commands are started by a
// guardian: one more process of the caller's own executable, which this
// package takes over during initialization, before main. Packages that are
// initialized earlier are initialized in the guardian too.
//
// A process that leaves its group is out of reach on macOS. On Linux it is
// ended as soon as no command is running. Other systems cannot run commands.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"time"
)

// The defaults of Options.
const (
	DefaultKillGrace      = 300 * time.Millisecond
	DefaultMaxOutputBytes = 16 << 20
)

// Codes that do not come from the command.
const (
	CodeTimeout = 124 // a limit passed, and the command gave no failing code of its own
	CodeNone    = -1  // it died of a signal, or never started
)

// Options adjust a run. The zero value sets no time limit.
type Options struct {
	Dir   string   // a program named by a relative path is found from here
	Env   []string // the whole environment, in which the last of a name counts; nil inherits ours
	Input []byte   // stdin, which then ends

	Timeout         time.Duration // for the whole run
	NoOutputTimeout time.Duration // output on either stream starts it again
	KillGrace       time.Duration // between SIGTERM and SIGKILL

	// MaxOutputBytes is how much of each stream's end the Result keeps.
	// A negative number keeps nothing.
	MaxOutputBytes int
	// Stdout and Stderr get all output as it comes, never both at once.
	// A slow writer slows the command.
	Stdout, Stderr io.Writer
}

// Termination says why a run ended.
type Termination string

// The ways in which a run ends.
const (
	Exited          Termination = "exit"
	TimedOut        Termination = "timeout"
	NoOutputTimeout Termination = "no-output-timeout"
	Signaled        Termination = "signal" // from outside, or because the context ended
)

// Result is how a run went.
type Result struct {
	PID         int
	Code        int
	Signal      string // the one that it died of, such as "SIGKILL"
	Killed      bool   // Run stopped it
	Termination Termination

	Stdout, Stderr string
	// What was dropped from the front, with the rest of a character that the cut split.
	StdoutTruncatedBytes, StderrTruncatedBytes int64
}

// StartError says that a command could not be started.
type StartError struct {
	Program string
	Err     error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot start %q: %v", e.Program, e.Err) }
func (e *StartError) Unwrap() error { return e.Err }

// Run runs argv, with no shell, and returns once its whole process group is
// gone. To stop it, Run sends the group SIGTERM and then SIGKILL.
//
// A failing exit, a limit that passes and a context that ends are all results.
// The error is a *StartError, a failure of one of the writers (which comes with
// the Result), or the loss of the guardian.
func Run(ctx context.Context, argv []string, opts Options) (*Result, error) {
	if ctx.Err() != nil {
		return &Result{Code: CodeNone, Termination: Signaled}, nil //nolint:nilerr // cancellation is a result
	}
	path, err := Find(argv, opts.Dir)
	if err != nil {
		return nil, err
	}
	// The guardian's working directory is not ours.
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, &StartError{argv[0], err}
	}
	return run(ctx, order{
		Path:  path,
		Argv:  argv,
		Dir:   dir,
		Env:   (&exec.Cmd{Dir: opts.Dir, Env: opts.Env}).Environ(),
		Grace: cmp.Or(opts.KillGrace, DefaultKillGrace),
	}, opts)
}

// Find returns the absolute path of the program that Run would start in dir,
// or a *StartError. A bare name is looked up in the caller's PATH.
func Find(argv []string, dir string) (string, error) {
	if len(argv) == 0 || argv[0] == "" {
		return "", &StartError{"", errors.New("the command names no program")}
	}
	program := argv[0]
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		base, err := filepath.Abs(dir)
		if err != nil {
			return "", &StartError{argv[0], err}
		}
		program = filepath.Join(base, program)
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", &StartError{argv[0], errors.Unwrap(err)}
	}
	return path, nil
}

// order is what the guardian is asked for: to run a command, or to guard a folder.
type order struct {
	Path      string
	Argv, Env []string
	Dir       string
	Grace     time.Duration

	Folder string
}
