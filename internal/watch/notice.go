package watch

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/postlude-dev/postlude/internal/source"
	"github.com/postlude-dev/postlude/internal/spool"
)

// notice is a hook's word that a session has ended.
type notice struct {
	spool.Notice
	items []string // the names of those that this scan found for it
	taken bool     // by another watcher, between the listing and the reading
}

func (w *Watcher) readNotices() {
	names, err := w.Spool.Names()
	if err != nil {
		w.Logger.Error("cannot read the end hooks' notices", "error", err)
	}
	clear(w.notices)
	for _, name := range names {
		read, err := w.Spool.Read(name)
		if err != nil {
			read = spool.Notice{Name: name} // which counts as missing
		}
		w.notices[name] = &notice{Notice: read, taken: errors.Is(err, fs.ErrNotExist)}
	}
}

// keys are what a notice's session is known by. A transcript may have been
// moved or compressed since, but its name still ends in its id.
func (n *notice) keys() []string {
	keys := []string{n.Path, n.SessionID}
	if n.Path != "" {
		keys = append(keys, n.subagents())
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// subagents is the folder of a Claude Code session's subagents, which end with it.
func (n *notice) subagents() string {
	return filepath.Join(strings.TrimSuffix(n.Path, ".jsonl"), "subagents")
}

func keysOf(item *source.Item) []string {
	if item.Part != nil {
		return []string{item.Part.SessionID}
	}
	const uuidLength = 36
	id, _, _ := strings.Cut(filepath.Base(item.Path), ".")
	return slices.Compact([]string{item.Path, filepath.Dir(item.Path), id, id[max(len(id)-uuidLength, 0):]})
}

func (w *Watcher) matchNotices(r *root) {
	if len(w.notices) == 0 {
		return
	}
	byKey := map[string][]*notice{}
	for _, n := range w.notices {
		for _, key := range n.keys() {
			byKey[key] = append(byKey[key], n)
		}
	}
	for _, item := range r.listing.Items {
		for _, key := range keysOf(item) {
			for _, n := range byKey[key] {
				n.items = append(n.items, item.Name())
			}
		}
	}
}

// unlistedPaths are the transcripts that hooks name outside the watched paths.
func (w *Watcher) unlistedPaths() (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(w.notices)) {
		n := w.notices[name]
		if info, err := os.Stat(n.Path); err != nil || info.IsDir() || len(n.items) > 0 {
			continue
		}
		paths = append(paths, n.Path)
		if _, err := os.Stat(n.subagents()); err == nil {
			paths = append(paths, n.subagents())
		}
	}
	return paths
}

func (w *Watcher) hookedItems() map[string]bool {
	hooked := map[string]bool{}
	for _, n := range w.notices {
		for _, name := range n.items {
			hooked[name] = true
		}
	}
	return hooked
}

// dropNotices removes those that have been served. One whose transcript is
// missing or refused gets the idle time to come right.
func (w *Watcher) dropNotices(now time.Time) (err error) {
	unsent := map[string]bool{}
	for _, r := range w.roots {
		for v := range r.pending {
			unsent[v.name] = true
		}
	}
	for name, n := range w.notices {
		served := len(n.items) > 0 && !slices.ContainsFunc(n.items, func(item string) bool { return unsent[item] })
		switch {
		case served || n.taken || w.Import.Exclude.Cover(n.Path):
		case now.Sub(n.At) < w.Idle:
			continue
		default:
			w.roots[len(w.roots)-1].Missing++
			w.Logger.Warn("a session has ended, but its transcript is missing or unreadable", "session", n.SessionID, "path", n.Path)
		}
		err = errors.Join(err, w.Spool.Remove(name))
	}
	return err
}
