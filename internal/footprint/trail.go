package footprint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// A trail's file is its places as a line of JSON, and then its periods.
type trail struct {
	places
	periods []period // sorted by both of their ends
}

// places are where a plugin's commands are likely to start a host.
type places struct {
	Dirs   []string // the command's own, as given and with links resolved
	Nearby []string // a person may work below these too
}

// period is a time in which some command was running, in Unix milliseconds.
type period struct{ From, Until int64 }

const (
	periodBytes = 16
	slackMs     = 1000 // some hosts keep whole seconds
)

func readTrail(path string) (t trail, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return t, err
	}
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	t.periods = make([]period, len(rest)/periodBytes)
	_, err = binary.Decode(rest, binary.BigEndian, t.periods)
	err = errors.Join(err, json.Unmarshal(line, &t.places))

	// A clock that was set back leaves periods out of order, or inside others.
	slices.SortFunc(t.periods, func(a, b period) int { return cmp.Compare(a.From, b.From) })
	for i := 1; i < len(t.periods); i++ {
		t.periods[i].Until = max(t.periods[i].Until, t.periods[i-1].Until)
	}
	return t, err
}

func (t *trail) busyAt(at int64) bool {
	i, _ := slices.BinarySearchFunc(t.periods, at, func(p period, at int64) int { return cmp.Compare(p.Until, at) })
	return i < len(t.periods) && t.periods[i].From-t.periods[i].From%slackMs <= at
}

func (p *places) reaches(s Session) bool {
	return slices.Contains(p.Dirs, s.Dir) || s.Headless && slices.ContainsFunc(p.Nearby, func(dir string) bool {
		return strings.HasPrefix(s.Dir+"/", dir+"/")
	})
}

// Recorder notes when one worker's commands run. It is safe for concurrent use.
type Recorder struct {
	dir string

	mu      sync.Mutex
	file    *os.File
	offset  int64 // of the latest period
	latest  period
	running int
}

// NewRecorder returns a recorder of commands that run in dir. It writes nothing until one does.
func NewRecorder(dir string) *Recorder { return &Recorder{dir: dir} }

// Begin notes that a command is starting, which will be over within limit even
// if this process is killed. Call End after it, whatever it returns.
func (r *Recorder) Begin(stateDir string, limit time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running++
	if r.file == nil {
		if err := r.create(stateDir); err != nil {
			return err
		}
	}
	now := time.Now()
	if now.UnixMilli() > r.latest.Until+slackMs {
		r.offset, r.latest.From = r.offset+periodBytes, now.UnixMilli()
	}
	return r.extend(now.Add(limit))
}

// End notes that a command is over.
func (r *Recorder) End() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running--; r.running > 0 || r.file == nil {
		return nil
	}
	return r.extend(time.Now())
}

// Close ends the recording.
func (r *Recorder) Close() error {
	if r.file == nil {
		return nil
	}
	return errors.Join(r.file.Close(), forgetOldNotes())
}

func (r *Recorder) create(stateDir string) error {
	line, err := json.Marshal(places{Dirs: spellings(r.dir, stateDir), Nearby: spellings(r.dir, stateDir, os.TempDir(), "/tmp")}, api.Lenient)
	if err := errors.Join(err, os.MkdirAll(folder(), 0o700)); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder(), trailPrefix)
	if err != nil {
		return err
	}
	n, err := file.Write(append(line, '\n'))
	if err != nil {
		return errors.Join(err, file.Close())
	}
	r.file, r.offset = file, int64(n)-periodBytes
	return nil
}

func (r *Recorder) extend(until time.Time) error {
	r.latest.Until = until.UnixMilli()
	data, _ := binary.Append(nil, binary.BigEndian, r.latest) // its size is fixed
	_, err := r.file.WriteAt(data, r.offset)
	return err
}

// spellings adds the real paths, since hosts record either.
func spellings(dirs ...string) (all []string) {
	for _, dir := range dirs {
		all = append(all, filepath.Clean(dir))
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			all = append(all, resolved)
		}
	}
	return slices.Compact(all)
}
