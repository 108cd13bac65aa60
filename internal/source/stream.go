package source

import (
	"context"
	"errors"
	"fmt"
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
	for attempt := 1; attempt < streamAttempts && errors.Is(err, errInterrupted); attempt++ {
		select {
		case <-ctx.Done():
			return ended, ctx.Err()
		case <-time.After(firstPause << (attempt - 1)):
		}
		ended, err = im.streamAgain(ctx, at, session.Header.SessionID)
	}
	return ended, err
}

// errInterrupted marks a stream that broke off. Until a stream has begun, the
// SDK does the retrying.
var errInterrupted = errors.New("the upload was interrupted")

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
	begun := false
	entries := func(yield func(api.Entry, error) bool) {
		begun = true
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
	ended, err := im.client.StreamSession(ctx, header, entries, func() api.SessionHeader { return session.Header })
	switch code := api.CodeOf(err); {
	case readErr != nil:
		err = unreadable{readErr}
	case begun && (code == api.CodeUnavailable || code == api.CodeOutcomeUnknown):
		err = fmt.Errorf("%w: %w", errInterrupted, err)
	}
	return ended, err
}
