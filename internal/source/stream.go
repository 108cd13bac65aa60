package source

import (
	"context"
	"errors"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/transcript"
)

// The pauses double, and together outlast a gateway's restart.
const (
	streamAttempts = 8
	firstPause     = 100 * time.Millisecond
)

// streamWithRetries streams a session whose first entries have been read. The
// SDK cannot repeat a stream, so each further attempt opens the file again.
func (im *importer) streamWithRetries(ctx context.Context, at place, session *transcript.Session, head []api.Entry) (api.SessionEnded, error) {
	ended, err := im.stream(ctx, session, head)
	for attempt := 1; attempt < streamAttempts && passing(err); attempt++ {
		select {
		case <-ctx.Done():
			return ended, ctx.Err()
		case <-time.After(firstPause << (attempt - 1)):
		}
		ended, err = im.streamAgain(ctx, at, session.Header.SessionID)
	}
	return ended, err
}

// passing reports whether a failure may be gone in a moment.
func passing(err error) bool {
	if _, ofFile := errors.AsType[unreadable](err); err == nil || ofFile {
		return false
	}
	code := api.CodeOf(err)
	return code == "" || code == api.CodeUnavailable || code == api.CodeOutcomeUnknown
}

func (im *importer) streamAgain(ctx context.Context, at place, id string) (api.SessionEnded, error) {
	f, err := im.opener.Open(at.path)
	if err != nil {
		return api.SessionEnded{}, unreadable{err}
	}
	defer f.Close()
	ordinal := 0
	for session, err := range f.Sessions() {
		if err != nil {
			return api.SessionEnded{}, unreadable{err}
		}
		if ordinal == at.ordinal && session.Header.SessionID == id {
			return im.stream(ctx, session, nil)
		}
		ordinal++
	}
	return api.SessionEnded{}, unreadable{errors.New("the file was replaced while it was being sent: import it again")}
}

func (im *importer) stream(ctx context.Context, session *transcript.Session, head []api.Entry) (api.SessionEnded, error) {
	var readErr error
	entries := func(yield func(api.Entry, error) bool) {
		for i, entry := range head {
			head[i] = api.Entry{} // it may be huge
			if !yield(entry, nil) {
				return
			}
		}
		for entry, err := range session.Entries() {
			if readErr = err; !yield(entry, err) {
				return
			}
		}
	}
	header := im.options.header(session.Header)
	header.Outcome, header.EndedAt = "", 0 // not known yet
	ended, err := im.client.StreamSession(ctx, header, entries, func() api.SessionHeader { return session.Header })
	if readErr != nil {
		err = unreadable{readErr}
	}
	return ended, err
}
