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

// plan looks into each item, and returns the transcripts as queues. Files
// that may share a session are in one queue, oldest first.
func (im *importer) plan(ctx context.Context, items []*Item) ([][]*Item, error) {
	slices.SortFunc(items, ByAge)
	keys := make([]string, len(items))
	var lookers errgroup.Group
	lookers.SetLimit(runtime.GOMAXPROCS(0))
	for i, item := range items {
		lookers.Go(func() error {
			release, err := im.reserveReading(ctx, item)
			if err != nil {
				return err
			}
			defer release()
			if keys[i], err = im.queueKey(item); err != nil {
				im.tally.unreadable(item, err)
			}
			return nil
		})
	}
	if err := lookers.Wait(); err != nil {
		return nil, err
	}
	var queues [][]*Item
	places := map[string]int{}
	for i, item := range items {
		if keys[i] == "" {
			continue
		}
		if _, ok := places[keys[i]]; !ok {
			places[keys[i]] = len(queues)
			queues = append(queues, nil)
		}
		queues[places[keys[i]]] = append(queues[places[keys[i]]], item)
		im.tally.progress.FilesTotal++
		im.tally.progress.BytesTotal += item.Size
	}
	return queues, nil
}

// queueKey is the same for files that may hold the same session.
func (im *importer) queueKey(item *Item) (string, error) {
	if item.Part != nil {
		return "session " + item.Part.SessionID, nil
	}
	f, err := im.opener.Open(item.Path)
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
	return "file " + item.Path, nil // empty or damaged, which importing it will report
}

// ByAge is the order in which to send a session's items. It puts archives
// first, by the time in their names, which copying keeps.
func ByAge(a, b *Item) int {
	const live = "~" // after any date
	return cmp.Or(
		cmp.Compare(cmp.Or(transcript.ArchivedAt(a.Path), live), cmp.Or(transcript.ArchivedAt(b.Path), live)),
		a.Modified.Compare(b.Modified),
		cmp.Compare(a.Size, b.Size),
		cmp.Compare(a.Path, b.Path),
	)
}

// unreadable reports a file that could not be opened as a transcript.
func (t *tally) unreadable(item *Item, err error) {
	foreign := errors.Is(err, transcript.ErrNotTranscript) || errors.Is(err, transcript.ErrNotRegular)
	item.Unrecognised = errors.Is(err, transcript.ErrNotTranscript)
	if errors.Is(err, transcript.ErrEmpty) || !item.named && (foreign || !transcript.NamedLikeOne(item.Path)) {
		t.skip(item, reason(err))
	} else {
		t.refuse(item, err)
	}
}
