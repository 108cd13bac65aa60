package source

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/postlude-dev/postlude/internal/transcript"
)

// plan looks into each candidate, and returns the transcripts as queues. Files
// that may share a session are in one queue, oldest first.
func (im *importer) plan(ctx context.Context, candidates []*candidate) ([][]*candidate, error) {
	slices.SortFunc(candidates, byAge)
	keys := make([]string, len(candidates))
	var lookers errgroup.Group
	lookers.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range candidates {
		lookers.Go(func() error {
			release, err := im.reserveReading(ctx, c)
			if err != nil {
				return err
			}
			defer release()
			if keys[i], err = im.queueKey(c); err != nil {
				im.tally.unreadable(c, err)
			}
			return nil
		})
	}
	if err := lookers.Wait(); err != nil {
		return nil, err
	}
	var queues [][]*candidate
	places := map[string]int{}
	for i, c := range candidates {
		if keys[i] == "" {
			continue
		}
		if _, ok := places[keys[i]]; !ok {
			places[keys[i]] = len(queues)
			queues = append(queues, nil)
		}
		queues[places[keys[i]]] = append(queues[places[keys[i]]], c)
		im.tally.progress.FilesTotal++
		im.tally.progress.BytesTotal += c.size
	}
	return queues, nil
}

// queueKey is the same for files that may hold the same session.
func (im *importer) queueKey(c *candidate) (string, error) {
	f, err := im.opener.Open(c.path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if !f.Format.FromHost() {
		return "any", nil // only reading it all would tell
	}
	for session, err := range f.Sessions() {
		if err == nil {
			return "session " + session.Header.SessionID, nil
		}
	}
	return "file " + c.path, nil // empty or damaged, which importing it will report
}

// byAge puts archives first, by the time in their names, which copying keeps.
func byAge(a, b *candidate) int {
	const live = "~" // after any date
	return cmp.Or(
		cmp.Compare(cmp.Or(transcript.ArchivedAt(a.path), live), cmp.Or(transcript.ArchivedAt(b.path), live)),
		a.modified.Compare(b.modified),
		cmp.Compare(a.size, b.size),
		cmp.Compare(a.path, b.path),
	)
}

// unreadable reports a file that could not be opened as a transcript.
func (t *tally) unreadable(c *candidate, err error) {
	foreign := errors.Is(err, transcript.ErrNotTranscript) || errors.Is(err, transcript.ErrNotRegular)
	if errors.Is(err, transcript.ErrEmpty) || !c.named && (foreign || !transcript.NamedLikeOne(c.path)) {
		t.skip(c.path, reason(err))
	} else {
		t.refuse(c.path, err)
	}
}
