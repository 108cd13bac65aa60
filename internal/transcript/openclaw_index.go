package transcript

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
)

const (
	indexName = "sessions.json"
	// OpenClaw leaves its marks in the first records of a session.
	markedBytes = 256 << 10
)

var (
	agentFolder   = regexp.MustCompile(`/agents/([^/]+)/sessions/`)
	piName        = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d-]+Z_`)
	openClawMarks = []string{"openclaw", `"delivery-mirror"`, `"model-snapshot"`, "(untrusted metadata)"}
)

// placeOpenClaw completes a header with what only the file's surroundings know.
func (f *File) placeOpenClaw(h *api.SessionHeader) {
	// The index lies beside the file itself, not beside a link to it.
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		path = f.path
	}
	if folder := agentFolder.FindStringSubmatch(filepath.ToSlash(path)); folder != nil {
		h.AgentID = folder[1]
	}
	index := f.indexes.load(filepath.Join(filepath.Dir(path), indexName))
	if key := cmp.Or(index.keys[h.SessionID], index.keys[stem(path)]); key != "" {
		h.SessionKey, h.AgentID, h.Kind = key, cmp.Or(lanes.AgentOf(key), h.AgentID), lanes.KindOf(key)
		h.ParentID = cmp.Or(h.ParentID, index.rows[index.rows[key].SpawnedBy].SessionID)
	} else if index.exists || h.AgentID != "" || f.seemsOpenClaw(path, h.SessionID) {
		h.LaneID = new(lanes.Unknown)
	}
}

// seemsOpenClaw tells a stray OpenClaw session, which may be a private chat,
// from one of pi's. Any one sign is enough.
func (f *File) seemsOpenClaw(path, id string) bool {
	if piName.MatchString(filepath.Base(path)) && !strings.Contains(path, ".openclaw") {
		return false
	}
	// pi makes ids of version 7.
	if ArchivedAt(path) != "" || isUUIDVersion(id, '4') || strings.Contains(strings.ToLower(path), "openclaw") {
		return true
	}
	head, err := io.ReadAll(io.LimitReader(f.text(), markedBytes))
	return err != nil || slices.ContainsFunc(openClawMarks, func(mark string) bool { return bytes.Contains(head, []byte(mark)) })
}

// index is a sessions.json, which maps session keys to their current sessions.
type index struct {
	exists bool
	rows   map[string]indexRow
	keys   map[string]string // by session id, and by the stem of the session's file
}

type indexRow struct {
	SessionID   string `json:"sessionId"`
	SessionFile string `json:"sessionFile"`
	SpawnedBy   string `json:"spawnedBy"`
}

// readIndex reads what it can. A session that is not found gets the unknown lane.
func readIndex(path string) *index {
	x := &index{exists: true, rows: map[string]indexRow{}, keys: map[string]string{}}
	f, err := openFile(path)
	if err != nil {
		return x
	}
	defer f.Close()
	var rows map[string]loose
	if json.UnmarshalRead(f.text(), &rows, decoding) != nil {
		return x
	}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		var row indexRow
		if !rows[key].into(&row) {
			continue
		}
		x.rows[key] = row
		for _, name := range []string{row.SessionID, foreignStem(row.SessionFile)} {
			// Of two keys for one session, the more private wins.
			if other := x.keys[name]; name != "" && (other == "" || lanes.FromKey(other) == lanes.Main) {
				x.keys[name] = key
			}
		}
	}
	return x
}

// indexCache reads an index once for as long as it stays the same, since one
// of megabytes may serve thousands of files.
type indexCache struct {
	mu     sync.Mutex
	byPath map[string]cachedIndex
}

type cachedIndex struct {
	info  os.FileInfo
	index *index
}

func (c *indexCache) load(path string) *index {
	info, err := os.Stat(path)
	if err != nil {
		return &index{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, ok := c.byPath[path]
	if !ok || cached.info.Size() != info.Size() || !cached.info.ModTime().Equal(info.ModTime()) {
		if c.byPath == nil {
			c.byPath = map[string]cachedIndex{}
		}
		cached = cachedIndex{info, readIndex(path)}
		c.byPath[path] = cached
	}
	return cached.index
}
