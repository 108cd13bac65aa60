// Package spool carries end notices from a host's hook to a watcher, as files,
// so that the hook waits for nothing but the disk.
package spool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/config"
)

// maxInputBytes is the most that is read of a hook's input.
const maxInputBytes = 4 << 20

const extension = ".json"

// Notice says that a session has ended. It has at least one of the two members.
type Notice struct {
	SessionID string `json:"session_id"`
	Path      string `json:"transcript_path"`

	Name string    `json:"-"` // in its spool
	At   time.Time `json:"-"`
}

// Parse reads what a host gives its hook. It stops after one JSON value, since
// the host may keep the pipe open.
func Parse(input io.Reader) (Notice, error) {
	var event struct {
		Notice
		Dir      string `json:"cwd"`
		Subagent string `json:"agent_transcript_path"`
	}
	text := unicode.UTF8BOM.NewDecoder().Reader(io.LimitReader(input, maxInputBytes))
	if err := json.UnmarshalDecode(jsontext.NewDecoder(text, api.Lenient), &event); err != nil {
		return Notice{}, fmt.Errorf("the input is not a JSON object of at most %d MiB: %w", maxInputBytes>>20, err)
	}
	notice := event.Notice
	if event.Subagent != "" {
		notice = Notice{Path: event.Subagent} // its parent goes on
	}
	var err error
	switch rest, atHome := strings.CutPrefix(notice.Path, "~/"); {
	case notice == Notice{}:
		err = errors.New("the input has neither session_id nor transcript_path")
	case atHome:
		notice.Path, err = os.UserHomeDir()
		notice.Path = filepath.Join(notice.Path, rest)
	case notice.Path != "" && !filepath.IsAbs(notice.Path):
		notice.Path, err = filepath.Abs(filepath.Join(event.Dir, notice.Path))
	}
	return notice, err
}

// Spool is a private folder of notices. Any number of processes may use it.
type Spool string

// Add returns once the notice is on disk.
func (s Spool) Add(notice Notice) error {
	data, err := json.Marshal(notice, api.Lenient)
	if err != nil {
		return err
	}
	return WriteFile(filepath.Join(string(s), fmt.Sprintf("%d-%d%s", time.Now().UnixNano(), os.Getpid(), extension)), data)
}

// Names lists the waiting notices, oldest first.
func (s Spool) Names() (names []string, err error) {
	files, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if strings.HasSuffix(file.Name(), extension) {
			names = append(names, file.Name())
		}
	}
	return names, err
}

// Read returns a waiting notice.
func (s Spool) Read(name string) (Notice, error) {
	notice := Notice{Name: name}
	file, err := os.Open(filepath.Join(string(s), name))
	if err != nil {
		return notice, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return notice, err
	}
	notice.At = info.ModTime()
	err = json.UnmarshalRead(file, &notice)
	return notice, err
}

// Remove drops a notice, unless another process has.
func (s Spool) Remove(name string) error { return os.RemoveAll(filepath.Join(string(s), name)) }

// WriteFile replaces a private file, and makes its folder. After a crash there
// is the old file or the new.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return config.ReplaceFile(path, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}
