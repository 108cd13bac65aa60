package source

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/transcript"
)

const (
	// A session up to this size is sent in the background, where the SDK gathers
	// many into one request. A larger one is streamed from its file.
	smallSessionBytes = 256 << 10
	entryOverhead     = 256
	minUploadWeight   = uploadingBudget / 512 // bounds the calls in flight
	maxUnsettled      = 10_000
)

// sender imports the files of one queue, and keeps each session's versions in order.
type sender struct {
	*importer
	background sync.WaitGroup
	unsettled  map[string]bool // sessions that may be on their way
}

// unreadable is a failure of the file, as opposed to one of the gateway.
type unreadable struct{ error }

// importFile fails only if the whole import must stop.
func (s *sender) importFile(ctx context.Context, c *candidate) error {
	release, err := s.reserveReading(ctx, c)
	if err != nil {
		return err
	}
	defer release()
	var reached int64
	err = s.sendFile(ctx, c.path, func(offset int64) {
		if offset = min(offset, c.size); offset > reached {
			s.tally.advance(offset-reached, 0)
			reached = offset
		}
	})
	if failure, ok := errors.AsType[unreadable](err); ok {
		s.tally.refuse(c.path, failure.error)
	} else if err != nil {
		return err
	}
	s.tally.advance(c.size-reached, 1)
	return nil
}

func (s *sender) sendFile(ctx context.Context, path string, onRead func(int64)) error {
	f, err := s.opener.Open(path)
	if err != nil {
		return unreadable{err}
	}
	defer f.Close()
	f.OnRead = onRead
	sessions := 0
	for session, err := range f.Sessions() {
		if err != nil {
			return unreadable{err}
		}
		if err := s.send(ctx, place{path, sessions}, session); err != nil {
			return err
		}
		sessions++
	}
	s.tally.read(f.Stats)
	switch {
	case sessions > 0:
	case f.Stats == transcript.Stats{}:
		s.tally.skip(path, "the session has no entries")
	case f.Format.FromHost():
		// The host may be in the middle of writing the first message.
		s.tally.skip(path, fmt.Sprintf("the session has no entries (damaged lines: %d, unknown records: %d)", f.Damaged, f.Unknown))
	default:
		return unreadable{errors.New("no session could be read: the JSON is damaged, or its members are not those of a message")}
	}
	return nil
}

// place is where a session can be found again.
type place struct {
	path    string
	ordinal int
}

func (s *sender) send(ctx context.Context, at place, session *transcript.Session) error {
	id := session.Header.SessionID
	if s.unsettled[id] || len(s.unsettled) == maxUnsettled {
		s.background.Wait()
		clear(s.unsettled)
	}
	var head []api.Entry
	size := 0
	for entry, err := range session.Entries() {
		if err != nil {
			return unreadable{err}
		}
		head = append(head, entry)
		if size += entryOverhead + len(entry.Text) + len(entry.Extra); size > smallSessionBytes {
			break
		}
	}
	header := s.options.header(session.Header)
	if size > smallSessionBytes {
		ended, err := s.streamWithRetries(ctx, at, session, head)
		return s.settle(at.path, &header, ended, err)
	}
	weight := int64(max(size, minUploadWeight))
	if err := s.uploading.Acquire(ctx, weight); err != nil {
		return err
	}
	s.unsettled[id] = true
	s.background.Add(1)
	s.tasks.Go(func() error {
		defer s.background.Done()
		defer s.uploading.Release(weight)
		ended, err := s.client.EndSession(ctx, api.Session{SessionHeader: header, Entries: head})
		return s.settle(at.path, &header, ended, err)
	})
	return nil
}

// settle reports the gateway's answer, and returns an error that is not about this session.
func (im *importer) settle(path string, header *api.SessionHeader, ended api.SessionEnded, err error) error {
	if err == nil {
		im.tally.confirmed(header, ended)
		return nil
	}
	switch api.CodeOf(err) {
	case api.CodePurged:
		im.tally.skip(path, fmt.Sprintf("session %q was purged, and stays out", header.SessionID))
	case api.CodeInvalidInput, api.CodeTooLarge, api.CodeConflict, api.CodeNotFound, api.CodePruned:
		im.tally.refuse(path, fmt.Errorf("the gateway refused session %.80q: %w", header.SessionID, err))
	default:
		return err
	}
	return nil
}
