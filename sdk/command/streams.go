//go:build linux || darwin

package command

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// maxPipeBytes is the most that a pipe can hold.
const maxPipeBytes = 1 << 20

// streams feeds a command's stdin and gathers its output.
type streams struct {
	line           *line
	stdout, stderr Tail
	heard          chan struct{} // there was output
	copying        sync.WaitGroup

	mu  sync.Mutex // the two writers may be one
	err error
}

func openStreams(l *line, opts Options) *streams {
	keep := Tail{Limit: cmp.Or(opts.MaxOutputBytes, DefaultMaxOutputBytes)}
	s := &streams{line: l, stdout: keep, stderr: keep, heard: make(chan struct{}, 1)}
	s.copying.Go(func() {
		defer l.pipes[stdin].Close()
		_, _ = l.pipes[stdin].Write(opts.Input) // a command need not read it
	})
	s.copying.Go(func() { s.gather(l.pipes[stdout], &s.stdout, opts.Stdout) })
	s.copying.Go(func() { s.gather(l.pipes[stderr], &s.stderr, opts.Stderr) })
	return s
}

// finish collects what the command wrote. It does not wait for the pipes to
// close, since a process that left the group may hold them for ever.
func (s *streams) finish(result *Result) error {
	for _, pipe := range s.line.pipes[:stderr+1] {
		_ = pipe.SetDeadline(time.Now()) // stdin may be closed already
	}
	s.copying.Wait()
	result.Stdout, result.StdoutTruncatedBytes = s.stdout.Text()
	result.Stderr, result.StderrTruncatedBytes = s.stderr.Text()
	return s.err
}

func (s *streams) gather(pipe *os.File, kept *Tail, through io.Writer) {
	out := writerFunc(func(p []byte) (int, error) {
		select {
		case s.heard <- struct{}{}:
		default:
		}
		s.pass(through, p)
		return kept.Write(p)
	})
	if _, err := io.Copy(out, pipe); errors.Is(err, os.ErrDeadlineExceeded) {
		_, _ = io.CopyN(out, waiting{pipe}, maxPipeBytes) // ends when the pipe is empty
	}
}

// pass keeps a writer's failure for later, so that the command is still drained.
func (s *streams) pass(through io.Writer, p []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if through != nil && s.err == nil {
		_, s.err = through.Write(p)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// waiting reads only what is in a pipe already.
type waiting struct{ pipe *os.File }

func (w waiting) Read(p []byte) (n int, err error) {
	raw, err := w.pipe.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return n, nil
}
