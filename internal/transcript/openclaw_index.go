package transcript

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/lanes"
)

const indexName = "sessions.json"

// index is a sessions.json, which maps session keys to their current sessions.
type index struct {
	exists       bool
	info         os.FileInfo
	byID, byStem map[string]Place
}

type indexRow struct {
	SessionID   string `json:"sessionId"`
	SessionFile string `json:"sessionFile"`
	SpawnedBy   string `json:"spawnedBy"`
	ParentKey   string `json:"parentSessionKey"`
}

// LearnIndex learns the places in an OpenClaw session index, and reports whether the path names one.
func (o *Opener) LearnIndex(path string) bool {
	return filepath.Base(path) == indexName && o.loadIndex(path).exists
}

// loadIndex reads an index once for as long as it stays the same, since one of
// megabytes may serve thousands of files.
func (o *Opener) loadIndex(path string) *index {
	info, err := os.Stat(path)
	if err != nil {
		return &index{}
	}
	o.indexing.Lock()
	defer o.indexing.Unlock()
	x := o.indexes[path]
	if x == nil || !unchanged(x.info, info) {
		if o.indexes == nil {
			o.indexes = map[string]*index{}
		}
		x = &index{exists: true, info: info, byID: map[string]Place{}, byStem: map[string]Place{}}
		x.read(path)
		o.indexes[path] = x
		o.Learn(x.byID)
	}
	return x
}

func unchanged(before, now os.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// read takes what it can. A session that is not found gets the unknown lane.
func (x *index) read(path string) {
	f, err := openFile(path)
	if err != nil {
		return
	}
	defer f.Close()
	var members map[string]loose
	if json.UnmarshalRead(f.text(), &members, decoding) != nil {
		return
	}
	keys, rows := lineage{}, map[string]indexRow{}
	for key, member := range members {
		var row indexRow
		if member.into(&row) {
			keys[key], rows[key] = keyFacts{row.SessionID, cmp.Or(row.SpawnedBy, row.ParentKey)}, row
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		place, row := keys.place(key, keys[key].parentKey), rows[key]
		keepPrivate(x.byID, row.SessionID, place)
		keepPrivate(x.byStem, row.SessionID, place)
		keepPrivate(x.byStem, foreignStem(row.SessionFile), place)
	}
}

// keepPrivate lets the more private of two keys for one session win.
func keepPrivate(places map[string]Place, name string, place Place) {
	if name != "" && places[name].Lane == lanes.Main {
		places[name] = place
	}
}
