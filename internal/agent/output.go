package agent

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
)

const (
	spoolMemoryBytes = 64 << 10
	spoolFileBytes   = 1 << 30 // more is printed in parts, so a runaway command cannot fill the disk
)

// The agents of one process share its two streams, whatever writers lead to them.
var stdoutTurn, stderrTurn sync.Mutex

// spool holds a run's stdout back, to print it in one piece. It can still be
// printed after its folder is removed.
type spool struct {
	to  io.Writer
	dir string

	start bytes.Buffer
	rest  *os.File
	size  int64
}

func (s *spool) Write(p []byte) (n int, err error) {
	if s.size >= spoolFileBytes {
		if err := s.print(); err != nil {
			return 0, err
		}
	}
	if s.size += int64(len(p)); s.size <= spoolMemoryBytes {
		return s.start.Write(p)
	}
	if s.rest == nil {
		if s.rest, err = os.CreateTemp(s.dir, "stdout"); err != nil {
			return 0, err
		}
	}
	return s.rest.Write(p)
}

// print passes on what is held, and empties the spool.
func (s *spool) print() error {
	defer s.discard()
	if s.size == 0 {
		return nil
	}
	stdoutTurn.Lock()
	defer stdoutTurn.Unlock()
	_, err := s.start.WriteTo(s.to)
	if err == nil && s.rest != nil {
		_, err = io.Copy(s.to, io.NewSectionReader(s.rest, 0, s.size))
	}
	if err != nil {
		return fmt.Errorf("print the command's output: %w", err)
	}
	return nil
}

func (s *spool) discard() {
	if s.rest != nil {
		_, _ = s.rest.Close(), os.Remove(s.rest.Name()) // the run's folder goes in any case
	}
	*s = spool{to: s.to, dir: s.dir}
}

// sharedStderr passes stderr on as it comes. Its end is kept for the ack, so
// a stream that cannot be written fails no claim.
type sharedStderr struct{ to io.Writer }

func (s sharedStderr) Write(p []byte) (int, error) {
	stderrTurn.Lock()
	defer stderrTurn.Unlock()
	_, _ = s.to.Write(p)
	return len(p), nil
}
