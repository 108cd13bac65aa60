// Package watch follows the folders and stores of running hosts, and sends each
// session when it has ended.
//
// A scan is the guarantee: it compares what is on disk with a cursor of what
// the gateway has confirmed, so nothing depends on having seen an event. An end
// hook only brings the next scan forward, and spares a session the idle time.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/internal/source"
	"github.com/postlude-dev/postlude/internal/spool"
	"github.com/postlude-dev/postlude/internal/transcript"
	"github.com/postlude-dev/postlude/sdk"
)

// DefaultIdle is how long a session must rest to count as ended.
const DefaultIdle = 15 * time.Minute

const (
	pollEvery = 200 * time.Millisecond // for notices
	scanEvery = 10 * time.Second       // at most; sooner if the idle time is short
	// ReportEvery is the longest that a watcher which is well stays silent between scans.
	ReportEvery = time.Minute
)

// Options say what to watch. Dir and Spool are required.
type Options struct {
	Paths []string
	Dir   string // for the cursor
	Spool spool.Spool
	Idle  time.Duration
	// Import says what to exclude, and how to label and mask.
	Import source.Options
	Logger hclog.Logger
	// Now is the clock. Default: time.Now.
	Now func() time.Time
}

// Watcher watches some paths for one gateway. It is not safe for concurrent use.
type Watcher struct {
	Options
	client *sdk.Client
	cursor *cursor
	opener transcript.Opener

	// The last root has no path of its own: it holds the files that only hooks name.
	roots   []*root
	notices map[string]*notice // by name in the spool

	reported   []api.Source
	reportedAt time.Time // before the first report, when the first scan began
}

// Open takes the cursor, until Close.
func Open(client *sdk.Client, opts Options) (*Watcher, error) {
	w := &Watcher{Options: opts, client: client, notices: map[string]*notice{}}
	w.Idle, w.Logger = cmp.Or(w.Idle, DefaultIdle), cmp.Or(w.Logger, hclog.NewNullLogger())
	if w.Now == nil {
		w.Now = time.Now
	}
	if len(w.Paths) >= api.MaxSources {
		return nil, fmt.Errorf("%d paths are too many to watch: name a folder above them, or at most %d", len(w.Paths), api.MaxSources-1)
	}
	for _, path := range w.Paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(w.roots, func(r *root) bool { return r.Path == path }) {
			w.roots = append(w.roots, newRoot(path))
		}
	}
	w.roots = append(w.roots, newRoot(hookedPath))
	var err error
	if w.cursor, err = openCursor(w.Dir, w.Import.Exclude); err != nil {
		return nil, err
	}
	w.Import.Bookmarks = w.cursor
	w.opener.Learn(w.cursor.places())
	return w, nil
}

// Close frees the cursor.
func (w *Watcher) Close() error { return w.cursor.close() }

// Run scans until ctx ends. It outlasts any failure but the refusal of its token.
func (w *Watcher) Run(ctx context.Context) error {
	var failure string
	for ctx.Err() == nil {
		err := w.Scan(ctx)
		switch code := api.CodeOf(err); {
		case ctx.Err() != nil:
		case code == api.CodeUnauthenticated || code == api.CodeForbidden:
			return err
		case err != nil && err.Error() != failure:
			failure = err.Error()
			w.Logger.Error("the scan failed, and will be repeated", "error", err)
		case err == nil && failure != "":
			failure = ""
			w.Logger.Info("caught up")
		}
		w.rest(ctx)
	}
	return nil
}

// rest waits until a scan is due, or a hook has spoken.
func (w *Watcher) rest(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(max(w.Idle/4, pollEvery), scanEvery))
	defer cancel()
	for pause.For(ctx, pollEvery) {
		names, _ := w.Spool.Names() // the scan reports a failure
		if slices.ContainsFunc(names, func(name string) bool { return w.notices[name] == nil }) {
			return
		}
	}
}

// report tells the gateway of the sources' health, learns whether it still has
// what it was sent, and saves the cursor.
func (w *Watcher) report(ctx context.Context) (voided bool, err error) {
	machine, _ := os.Hostname() // it is only for show
	sources := w.health()
	answer, err := w.client.ReportSources(ctx, api.Watcher{ID: w.cursor.ID, Machine: machine, Receipt: w.cursor.Receipt, Sources: sources})
	if err != nil {
		return false, err
	}
	w.reported, w.reportedAt = sources, w.Now()
	for _, r := range w.roots {
		for _, held := range answer.Sources {
			if held.Path == r.Path {
				r.FirstScanAt = held.FirstScanAt
			}
		}
	}
	if answer.Receipt.Epoch != w.cursor.Receipt.Epoch && len(w.cursor.Stamps) > 0 {
		w.Logger.Warn("this gateway is new, or has lost data: sending every session again")
	}
	return w.cursor.accept(answer.Receipt)
}
