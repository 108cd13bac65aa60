package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/pause"
)

// The pauses double, and together outlast a gateway's restart.
const (
	streamAttempts = 8
	firstPause     = 100 * time.Millisecond
)

var (
	// errInterrupted marks a stream that broke off. Until a stream has begun,
	// the SDK does the retrying.
	errInterrupted = errors.New("the upload was interrupted")
	errRewritten   = errors.New("the session no longer begins as it did")
)

// conclude takes the result of a first attempt. If that broke off, or continued
// what the gateway does not hold, it sends the whole session. The SDK cannot
// repeat a stream, so each further attempt opens the file again.
func (im *importer) conclude(ctx context.Context, o *outgoing, ended api.SessionEnded, err error) error {
	if errors.Is(err, errRewritten) || o.continues != nil && api.CodeOf(err) == api.CodeConflict {
		ended, err = im.streamAgain(ctx, o)
	}
	for attempt := 1; attempt < streamAttempts && errors.Is(err, errInterrupted); attempt++ {
		if !pause.For(ctx, firstPause<<(attempt-1)) {
			return ctx.Err()
		}
		ended, err = im.streamAgain(ctx, o)
	}
	return im.settle(o, ended, err)
}

// streamAgain replaces o with a fresh reading of its session.
func (im *importer) streamAgain(ctx context.Context, o *outgoing) (api.SessionEnded, error) {
	f, err := o.item.open(ctx, im.opener)
	if err != nil {
		return api.SessionEnded{}, unreadable{err}
	}
	defer f.Close()
	ordinal := 0
	for session, err := range f.Sessions() {
		if err != nil {
			return api.SessionEnded{}, unreadable{err}
		}
		if ordinal == o.ordinal && session.Header.SessionID == o.session.Header.SessionID {
			*o = *im.outgoing(o.place, f, session)
			return im.stream(ctx, o)
		}
		ordinal++
	}
	return api.SessionEnded{}, unreadable{errors.New("the file was replaced while it was being sent: import it again")}
}

func (im *importer) stream(ctx context.Context, o *outgoing) (api.SessionEnded, error) {
	var readErr error
	begun := false
	entries := func(yield func(api.Entry, error) bool) {
		begun = true
		for i, entry := range o.head {
			o.head[i] = api.Entry{} // it may be huge
			if !yield(entry, nil) {
				return
			}
		}
		for entry, err := range o.entries() {
			if readErr = err; !yield(entry, err) {
				return
			}
		}
	}
	ended, err := im.client.StreamSession(ctx, o.header(), entries, o.header)
	switch code := api.CodeOf(err); {
	case readErr != nil:
		err = unreadable{readErr}
	case begun && (code == api.CodeUnavailable || code == api.CodeOutcomeUnknown):
		err = fmt.Errorf("%w: %w", errInterrupted, err)
	}
	return ended, err
}
