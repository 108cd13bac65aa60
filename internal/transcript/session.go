package transcript

import (
	"errors"
	"iter"

	"github.com/postlude-dev/postlude/api"
)

// Session is one session of a file. It has at least one entry.
type Session struct {
	// Header is complete from the start, but for Outcome and EndedAt, which are
	// final once Entries has been drained.
	Header api.SessionHeader
	Origin Origin

	steps *stepper
}

// Origin is what a host's first records say about how a session was started.
type Origin struct {
	Dir       string // the working directory
	StartedAt int64
	Headless  bool // a program drove the host, and not a person
}

// Sessions yields the file's sessions in order. A session's entries can be
// read only until the next session is asked for. An error ends the sequence.
func (f *File) Sessions() iter.Seq2[*Session, error] {
	return func(yield func(*Session, error) bool) {
		next, stop := iter.Pull(f.steps)
		defer stop()
		steps := &stepper{next: next}
		for {
			s, ok := steps.take()
			if !ok {
				return
			}
			if s.begins != nil {
				s.begins.steps = steps
			}
			if (s.begins != nil || s.err != nil) && !yield(s.begins, s.err) {
				return
			}
		}
	}
}

// Entries yields the entries that have not been read yet, so a loop that was
// left can be taken up again. An error means that the session is incomplete,
// and ends the file.
func (s *Session) Entries() iter.Seq2[api.Entry, error] {
	return func(yield func(api.Entry, error) bool) {
		for {
			next, ok := s.steps.take()
			if !ok {
				return
			}
			if next.owner != s {
				s.steps.returned = &next
				return
			}
			if !yield(next.entry, next.err) {
				return
			}
		}
	}
}

// Entries yields what a view shows of every session in the file, in order.
func (f *File) Entries(view api.View) iter.Seq2[api.Entry, error] {
	return func(yield func(api.Entry, error) bool) {
		for s := range f.steps {
			if s.begins == nil && (s.err != nil || view.Shows(&s.entry)) && !yield(s.entry, s.err) {
				return
			}
		}
	}
}

// step is the beginning of a session, an entry or an error.
type step struct {
	begins *Session
	owner  *Session // of the entry, or the session that the error cut short
	entry  api.Entry
	err    error
}

// stepper pulls steps, and takes one back when a session read past its end.
type stepper struct {
	next     func() (step, bool)
	returned *step
}

func (s *stepper) take() (step, bool) {
	if returned := s.returned; returned != nil {
		s.returned = nil
		return *returned, true
	}
	return s.next()
}

// errStopped unwinds a format's reader when nobody wants more steps.
var errStopped = errors.New("stopped")

// steps reads the whole file.
func (f *File) steps(yield func(step) bool) {
	f.Stats = Stats{}
	out := &output{yield: yield}
	read := f.readPlain
	if f.Format.FromHost() {
		read = f.readLog
	}
	if err := read(out); err != nil && !errors.Is(err, errStopped) {
		yield(step{owner: out.session, err: err})
	}
}

// output is where a format's reader puts sessions.
type output struct {
	yield   func(step) bool
	session *Session // nil between sessions
	origin  Origin
}

// put adds entries to the open session, or begins one with the header.
func (o *output) put(header *api.SessionHeader, entries []api.Entry) error {
	for _, entry := range entries {
		if o.session == nil {
			o.session = &Session{Header: *header, Origin: o.origin}
			if !o.yield(step{begins: o.session}) {
				return errStopped
			}
		}
		if !o.yield(step{owner: o.session, entry: entry}) {
			return errStopped
		}
	}
	return nil
}

// end closes the open session, with what the header has learnt since it began.
func (o *output) end(header *api.SessionHeader) {
	if o.session != nil {
		o.session.Header.Outcome, o.session.Header.EndedAt = header.Outcome, header.EndedAt
		o.session = nil
	}
}
