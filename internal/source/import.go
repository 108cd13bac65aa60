// Package source finds sessions on disk and sends them to a gateway.
package source

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/footprint"
	"github.com/postlude-dev/postlude/internal/transcript"
	"github.com/postlude-dev/postlude/sdk"
)

// Options adjust an import. The zero value is right for most.
type Options struct {
	// Lane, if set, is the lane of every session, whatever its host says.
	Lane *string
	// Scopes are added to every session.
	Scopes []string
	// StoreOnly stores the sessions and creates no claims.
	StoreOnly bool
	// Exclude leaves out files by their path, and sessions by their working directory.
	Exclude Exclusions
	// KeepSecrets sends credentials as they are.
	KeepSecrets bool
	// PluginSessions sends even the sessions that a plugin's command started.
	PluginSessions bool
	// Bookmarks, if set, lets a session that has grown be sent from where it left off.
	Bookmarks Bookmarks
	// Progress is called often, one call at a time. It must return quickly.
	Progress func(Progress)
}

// A line is held whole, and may be as long as its file. So files count against
// a budget by their size, and at most two large ones are read at a time.
const (
	readingBudget   = 64 << 20
	typicalSqueeze  = 8 // of a compressed transcript
	readersPerCore  = 4 // some wait for the gateway
	uploadingBudget = 16 << 20
)

type importer struct {
	client  *sdk.Client
	options Options
	opener  *transcript.Opener
	tally   *tally

	footprints footprint.Reader

	tasks     *errgroup.Group
	reading   *semaphore.Weighted
	uploading *semaphore.Weighted
}

// Import sends the transcripts in the given files and folders. A file that
// fails costs only itself, and is in the report. An error means that the import
// stopped early, because ctx ended or the gateway could not be reached or
// refused the token. The report is never nil, and importing again is safe.
func Import(ctx context.Context, client *sdk.Client, paths []string, opts Options) (*Report, error) {
	var opener transcript.Opener
	defer opener.Close()
	listing, err := List(ctx, &opener, paths, opts.Exclude, time.Time{})
	if err != nil {
		return listing.Report, err
	}
	return listing.Send(ctx, client, &opener, opts)
}

// Send is Import for what has been listed. Its report includes the listing's.
func (l *Listing) Send(ctx context.Context, client *sdk.Client, opener *transcript.Opener, opts Options) (*Report, error) {
	im := &importer{
		client:    client,
		opener:    opener,
		options:   opts,
		tally:     &tally{onProgress: opts.Progress},
		reading:   semaphore.NewWeighted(readingBudget),
		uploading: semaphore.NewWeighted(uploadingBudget),
	}
	if l.Report != nil {
		im.tally.report = *l.Report
	}
	err := im.run(ctx, l.Items)
	return im.tally.finish(), err
}

func (im *importer) run(ctx context.Context, items []*Item) error {
	queues, err := im.plan(ctx, items)
	if err != nil {
		return err
	}
	im.tally.advance(0, 0)
	waiting := make(chan []*Item, len(queues))
	for _, files := range queues {
		waiting <- files
	}
	close(waiting)
	im.tasks, ctx = errgroup.WithContext(ctx)
	for range readersPerCore * runtime.GOMAXPROCS(0) {
		im.tasks.Go(func() error {
			for files := range waiting {
				s := &sender{importer: im, unsettled: map[string]bool{}}
				for _, item := range files {
					if err := s.importFile(ctx, item); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	return im.tasks.Wait()
}

func (im *importer) reserveReading(ctx context.Context, item *Item) (release func(), err error) {
	weight := item.Size
	if strings.HasPrefix(strings.ToLower(filepath.Ext(item.Path)), ".zst") {
		weight *= typicalSqueeze
	}
	weight = min(weight, readingBudget/2)
	return func() { im.reading.Release(weight) }, im.reading.Acquire(ctx, weight)
}

// header applies the options to what a session's file says.
func (o *Options) header(h api.SessionHeader) api.SessionHeader {
	if o.Lane != nil {
		h.LaneID = o.Lane
	}
	for _, scope := range o.Scopes {
		if !slices.Contains(h.Scopes, scope) {
			h.Scopes = append(slices.Clip(h.Scopes), scope)
		}
	}
	h.StoreOnly = h.StoreOnly || o.StoreOnly
	return h
}
