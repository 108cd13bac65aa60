package source

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/postlude-dev/postlude/internal/transcript"
)

// candidate is a file that may be a transcript.
type candidate struct {
	path     string
	size     int64
	modified time.Time
	named    bool // by the caller, and not just found in a folder
}

// finder lists the regular files under some paths, each once. It follows links.
type finder struct {
	tally   *tally
	found   []*candidate
	files   map[string]*candidate // by real path
	folders map[string]bool       // likewise
}

func find(ctx context.Context, paths []string, t *tally) ([]*candidate, error) {
	f := &finder{tally: t, files: map[string]*candidate{}, folders: map[string]bool{}}
	for _, path := range paths {
		f.visit(ctx, path, true)
	}
	return f.found, ctx.Err()
}

func (f *finder) visit(ctx context.Context, path string, named bool) {
	info, err := os.Stat(path)
	var resolved string
	if err == nil {
		resolved, err = realPath(path)
	}
	switch {
	case err != nil:
		f.tally.unreadable(&candidate{path: path, named: named}, err)
	case info.IsDir():
		if !f.folders[resolved] {
			f.folders[resolved] = true
			f.visitFolder(ctx, path)
		}
	case f.files[resolved] != nil:
		f.files[resolved].named = f.files[resolved].named || named
	default:
		c := &candidate{path: path, size: info.Size(), modified: info.ModTime(), named: named}
		f.files[resolved] = c
		if what := transcript.Sidecar(path); what != "" {
			f.tally.skip(path, "not a session: "+what)
		} else {
			f.found = append(f.found, c)
		}
	}
}

func (f *finder) visitFolder(ctx context.Context, path string) {
	children, err := os.ReadDir(path)
	if err != nil {
		f.tally.refuse(path, err) // it may hide any number of sessions
	}
	for _, child := range children {
		if ctx.Err() != nil {
			return
		}
		f.visit(ctx, filepath.Join(path, child.Name()), false)
	}
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
