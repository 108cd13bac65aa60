package source

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/postlude-dev/postlude/internal/transcript"
)

// Listing is what lies under some paths.
type Listing struct {
	Items []*Item
	// Active is when a host last touched its index of sessions.
	Active time.Time
	// Report has what could not be listed.
	Report *Report
}

// List finds the regular files under some paths, each once, and the parts of
// the stores among them. It follows links, and opens no transcript file. See
// transcript.Store.List for live. The items can be sent until opener is closed.
func List(ctx context.Context, opener *transcript.Opener, paths []string, exclude Exclusions, live time.Time) (*Listing, error) {
	f := &finder{opener: opener, exclude: exclude, live: live, files: map[string]*Item{}, folders: map[string]bool{}}
	for _, path := range paths {
		f.visit(ctx, path, "", true)
	}
	f.Report = f.tally.finish()
	return &f.Listing, ctx.Err()
}

type finder struct {
	Listing
	opener  *transcript.Opener
	exclude Exclusions
	live    time.Time

	tally   tally
	files   map[string]*Item // by real path
	folders map[string]bool  // likewise
}

// visit is given the real path if that is known, which saves a call for each folder above.
func (f *finder) visit(ctx context.Context, path, resolved string, named bool) {
	item := &Item{Path: path, named: named}
	info, err := os.Stat(path)
	if err == nil && resolved == "" {
		resolved, err = transcript.RealPath(path)
	}
	switch {
	case f.excludes(path, resolved):
		f.tally.skip(item, "excluded")
	case err != nil:
		f.tally.unreadable(item, err)
	case info.IsDir():
		if !f.folders[resolved] {
			f.folders[resolved] = true
			f.visitFolder(ctx, item, resolved)
		}
	case f.files[resolved] != nil:
		f.files[resolved].named = f.files[resolved].named || named
	default:
		item.Size, item.Modified, f.files[resolved] = info.Size(), info.ModTime(), item
		f.visitFile(ctx, item, resolved)
	}
}

func (f *finder) excludes(path, resolved string) bool {
	if f.exclude.globs == nil {
		return false
	}
	absolute, _ := filepath.Abs(path) // or else resolving it has failed too
	return f.exclude.Cover(absolute) || resolved != absolute && f.exclude.Cover(resolved)
}

func (f *finder) visitFolder(ctx context.Context, folder *Item, resolved string) {
	children, err := os.ReadDir(folder.Path)
	if err != nil {
		f.tally.refuse(folder, err) // it may hide any number of sessions
	}
	for _, child := range children {
		if ctx.Err() != nil {
			return
		}
		known := ""
		if child.Type()&fs.ModeSymlink == 0 {
			known = filepath.Join(resolved, child.Name())
		}
		f.visit(ctx, filepath.Join(folder.Path, child.Name()), known, false)
	}
}

func (f *finder) visitFile(ctx context.Context, item *Item, resolved string) {
	switch what := transcript.Sidecar(item.Path); {
	case what != "":
		f.tally.skip(item, "not a session: "+what)
		if f.opener.LearnIndex(resolved) {
			f.touch(item.Modified)
		}
	case transcript.NamedLikeStore(item.Path) || item.named && transcript.NamedLikeDatabase(item.Path):
		if err := f.visitStore(ctx, item); err != nil {
			f.tally.refuse(item, err)
		}
	default:
		f.Items = append(f.Items, item)
	}
}

func (f *finder) visitStore(ctx context.Context, item *Item) error {
	store, err := f.opener.OpenStore(ctx, item.Path)
	if err != nil {
		return err
	}
	listing, err := store.List(ctx, f.live)
	if err != nil {
		return err
	}
	if store.Warning != "" {
		f.tally.warn(item, store.Warning)
	}
	if len(listing.Parts) == 0 {
		f.tally.skip(item, "the store has no sessions")
	}
	f.touch(listing.Active)
	for _, part := range listing.Parts {
		f.Items = append(f.Items, &Item{Path: item.Path, Part: part, Size: part.Size, Modified: part.Modified})
	}
	return nil
}

func (f *finder) touch(at time.Time) {
	if at.After(f.Active) {
		f.Active = at
	}
}
