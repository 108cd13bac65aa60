package watch

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/source"
	"github.com/postlude-dev/postlude/internal/spool"
	"github.com/postlude-dev/postlude/internal/transcript"
)

const (
	// An older session is sent whole if it is resumed, and its index is asked for its place.
	sessionKeptFor = 30 * 24 * time.Hour
	minLogBytes    = 1 << 20
)

// decoding lets in file names that are not UTF-8. Those are sent again after a restart.
var decoding = json.JoinOptions(api.Lenient, jsontext.AllowDuplicateNames(true))

// ErrBusy is wrapped by Open when another watcher has the same folder.
var ErrBusy = errors.New("in use by another watcher")

// stamp is an item as it was when it was sent. The zero stamp is none.
type stamp struct {
	Size     int64 `json:"size,omitzero"`
	Modified int64 `json:"modified,omitzero,string"` // in nanoseconds
	Foreign  bool  `json:"foreign,omitzero"`         // nothing in it was recognised
}

func stampOf(item *source.Item) stamp {
	return stamp{item.Size, item.Modified.UnixNano(), item.Unrecognised}
}

func (s stamp) fits(item *source.Item) bool {
	if item.Part != nil && item.Part.Prefix {
		return item.Size <= s.Size
	}
	return s.Size == item.Size && s.Modified == item.Modified.UnixNano()
}

type sessionNote struct {
	Bookmark source.Bookmark  `json:"bookmark,omitzero"`
	Place    transcript.Place `json:"place,omitzero"`
	At       int64            `json:"at"`
}

// memory is a whole cursor, or the changes to one.
type memory struct {
	ID       string                 `json:"id"`
	Receipt  api.Receipt            `json:"receipt"`
	Excluded string                 `json:"excluded"`
	Stamps   map[string]stamp       `json:"stamps"` // by the item's name
	Sessions map[string]sessionNote `json:"sessions"`
}

func newMemory() memory {
	return memory{Stamps: map[string]stamp{}, Sessions: map[string]sessionNote{}}
}

// cursor is what a watcher remembers. Its file is a memory on each line, the
// later ones laid over the earlier. Losing a line only makes it send again.
type cursor struct {
	memory
	mu      sync.Mutex // for bookmarks, which an import reads and sets concurrently
	changes memory

	path            string
	lock            *flock.Flock
	whole, appended int // bytes in the file
}

func openCursor(dir string, exclude source.Exclusions) (*cursor, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	c := &cursor{memory: newMemory(), changes: newMemory(), path: filepath.Join(dir, "cursor.jsonl"), lock: flock.New(filepath.Join(dir, "cursor.lock"))}
	if locked, err := c.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is %w", dir, ErrBusy)
	}
	data, err := os.ReadFile(c.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, c.close())
	}
	for line := range bytes.Lines(data) {
		var m memory
		if json.Unmarshal(line, &m, decoding) == nil {
			c.ID, c.Receipt, c.Excluded = m.ID, m.Receipt, m.Excluded
			maps.Copy(c.Stamps, m.Stamps)
			maps.Copy(c.Sessions, m.Sessions)
		}
	}
	maps.DeleteFunc(c.Stamps, func(_ string, s stamp) bool { return s == stamp{} || c.Excluded != exclude.String() })
	maps.DeleteFunc(c.Sessions, func(_ string, n sessionNote) bool { return time.Since(time.UnixMilli(n.At)) > sessionKeptFor })
	c.ID, c.Excluded = cmp.Or(c.ID, rand.Text()), exclude.String()
	if err := c.rewrite(); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *cursor) close() error { return c.lock.Close() }

func (c *cursor) setStamp(name string, s stamp) {
	if c.Stamps[name], c.changes.Stamps[name] = s, s; s == (stamp{}) {
		delete(c.Stamps, name)
	}
}

// Bookmark implements source.Bookmarks.
func (c *cursor) Bookmark(sessionID string) (source.Bookmark, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	bookmark := c.Sessions[sessionID].Bookmark
	return bookmark, bookmark.Seq > 0
}

// SetBookmark implements source.Bookmarks.
func (c *cursor) SetBookmark(sessionID string, bookmark source.Bookmark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setNote(sessionID, bookmark, c.Sessions[sessionID].Place)
}

func (c *cursor) setNote(sessionID string, bookmark source.Bookmark, place transcript.Place) {
	note := sessionNote{bookmark, place, time.Now().UnixMilli()}
	c.Sessions[sessionID], c.changes.Sessions[sessionID] = note, note
}

func (c *cursor) places() map[string]transcript.Place {
	places := map[string]transcript.Place{}
	for id, note := range c.Sessions {
		places[id] = note.Place
	}
	return places
}

func (c *cursor) setPlaces(places map[string]transcript.Place) {
	for id, place := range places {
		if note := c.Sessions[id]; note.Place != place {
			c.setNote(id, note.Bookmark, place)
		}
	}
}

// accept takes a gateway's receipt. One of another epoch voids all that was sent, and it reports so.
func (c *cursor) accept(receipt api.Receipt) (voided bool, err error) {
	voided = receipt.Epoch != c.Receipt.Epoch
	c.Receipt = receipt
	if !voided {
		return false, c.save()
	}
	clear(c.Stamps)
	for id, note := range c.Sessions {
		c.Sessions[id] = sessionNote{Place: note.Place, At: note.At}
	}
	return true, c.rewrite()
}

// save returns once the changes are on disk.
func (c *cursor) save() error {
	switch {
	case c.whole == 0 || c.appended > max(c.whole, minLogBytes):
		return c.rewrite()
	case len(c.changes.Stamps)+len(c.changes.Sessions) == 0:
		return nil
	}
	c.changes.ID, c.changes.Receipt, c.changes.Excluded = c.ID, c.Receipt, c.Excluded
	line, err := json.Marshal(&c.changes, decoding)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.Write(append(line, '\n'))
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		return c.rewrite() // the file may be gone, or end in half a line
	}
	c.changes, c.appended = newMemory(), c.appended+len(line)
	return nil
}

func (c *cursor) rewrite() error {
	c.whole = 0 // so that save comes back here, should this fail
	line, err := json.Marshal(&c.memory, decoding)
	if err == nil {
		err = spool.WriteFile(c.path, append(line, '\n'))
	}
	if err != nil {
		return fmt.Errorf("save the watcher's cursor: %w", err)
	}
	c.changes, c.whole, c.appended = newMemory(), len(line), 0
	return nil
}
