package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/footprint"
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
func (s *sender) importFile(ctx context.Context, item *Item) error {
	release, err := s.reserveReading(ctx, item)
	if err != nil {
		return err
	}
	defer release()
	var reached int64
	err = s.sendFile(ctx, item, func(offset int64) {
		if offset = min(offset, item.Size); offset > reached {
			s.tally.advance(offset-reached, 0)
			reached = offset
		}
	})
	if err := s.blameFile(item, err); err != nil {
		return err
	}
	s.tally.advance(item.Size-reached, 1)
	return nil
}

func (s *sender) sendFile(ctx context.Context, item *Item, onRead func(int64)) error {
	f, err := item.open(ctx, s.opener)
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
		if why := s.unwanted(item, session); why != "" {
			s.tally.skip(item, why)
			if f.Format.FromHost() {
				return nil
			}
		} else if err := s.send(ctx, s.outgoing(place{item, sessions}, f, session)); err != nil {
			return err
		}
		sessions++
	}
	s.tally.read(f.Stats)
	item.Unrecognised = sessions == 0 && f.Stats != transcript.Stats{}
	switch {
	case sessions > 0:
	case f.Stats == transcript.Stats{}:
		s.tally.skip(item, "the session has no entries")
	case f.Format.FromHost():
		// The host may be in the middle of writing the first message.
		s.tally.skip(item, fmt.Sprintf("the session has no entries (damaged lines: %d, unknown records: %d)", f.Damaged, f.Unknown))
	default:
		return unreadable{errors.New("no session could be read: the JSON is damaged, or its members are not those of a message")}
	}
	return nil
}

// unwanted says why a session is left out, or gives "".
func (im *importer) unwanted(item *Item, session *transcript.Session) string {
	h, origin := &session.Header, session.Origin
	trace := footprint.Session{ID: h.SessionID, ParentID: h.ParentID, Dir: origin.Dir, Headless: origin.Headless,
		StartedAt: cmp.Or(origin.StartedAt, item.Modified.UnixMilli())}
	switch {
	case im.options.Exclude.Cover(origin.Dir):
		return "its working directory is excluded"
	case !im.options.PluginSessions && im.footprints.Made(trace):
		return "a plugin's command started this session"
	}
	return ""
}

func (s *sender) send(ctx context.Context, o *outgoing) error {
	id := o.session.Header.SessionID
	if s.unsettled[id] || len(s.unsettled) == maxUnsettled {
		s.background.Wait()
		clear(s.unsettled)
	}
	if continues, err := o.passBookmark(); err != nil || !continues {
		return s.conclude(ctx, o, api.SessionEnded{}, cmp.Or(err, errRewritten))
	}
	size, err := o.readHead()
	if err != nil {
		return err
	}
	if size > smallSessionBytes {
		ended, err := s.stream(ctx, o)
		return s.conclude(ctx, o, ended, err)
	}
	weight := int64(max(size, minUploadWeight))
	if err := s.uploading.Acquire(ctx, weight); err != nil {
		return err
	}
	session := api.Session{SessionHeader: o.header(), Entries: o.head}
	session.StoreOnly = session.StoreOnly || transcript.OnlyHeartbeats(o.head)
	s.unsettled[id] = true
	s.background.Add(1)
	s.tasks.Go(func() error {
		defer s.background.Done()
		defer s.uploading.Release(weight)
		ended, err := s.client.EndSession(ctx, session)
		return s.blameFile(o.item, s.conclude(ctx, o, ended, err))
	})
	return nil
}

// settle reports how a session fared, and returns an error that is not about this session.
func (im *importer) settle(o *outgoing, ended api.SessionEnded, err error) error {
	header := o.header()
	if err == nil {
		o.setBookmark(ended)
		im.tally.confirmed(&header, ended, o.masked)
		return nil
	}
	switch api.CodeOf(err) {
	case api.CodePurged:
		im.tally.skip(o.item, fmt.Sprintf("session %q was purged, and stays out", header.SessionID))
	case api.CodeInvalidInput, api.CodeTooLarge, api.CodeConflict, api.CodeNotFound, api.CodePruned:
		im.tally.refuse(o.item, fmt.Errorf("the gateway refused session %.80q: %w", header.SessionID, err))
	default:
		return err
	}
	return nil
}

// blameFile reports a failure of the file, and returns any other.
func (im *importer) blameFile(item *Item, err error) error {
	if failure, ok := errors.AsType[unreadable](err); ok {
		im.tally.refuse(item, failure.error)
		return nil
	}
	return err
}
