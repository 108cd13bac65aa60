// Package footprint recognises the agent sessions that plugins' own commands
// start, so that a summariser is never given its own summaries.
//
// A host's files do not say who started a session. So whatever runs a plugin's
// command notes where and when, and an end hook that finds itself inside such a
// command notes the session's id. The notes are files in the user's state folder.
package footprint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/adrg/xdg"

	"github.com/postlude-dev/postlude/lanes"
)

// Variable is set in the environment of a plugin's command.
const Variable = "POSTLUDE_WORKER"

const (
	keptFor       = 180 * 24 * time.Hour
	sessionPrefix = "session-"
	trailPrefix   = "trail-"
)

func folder() string { return filepath.Join(xdg.StateHome, "postlude", "footprints") }

func sessionPath(id string) string { return filepath.Join(folder(), sessionPrefix+lanes.Token(id)) }

// NoteSession notes that a plugin's command started a session.
func NoteSession(id string) error {
	if err := os.MkdirAll(folder(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(sessionPath(id), nil, 0o600)
}

// Session is what a host recorded about the beginning of a session.
type Session struct {
	ID, ParentID string
	Dir          string
	StartedAt    int64
	Headless     bool // a program drove the host, and not a person
}

// Reader reads the notes once, when they are first needed. The zero value is
// ready, and safe for concurrent use.
type Reader struct {
	once     sync.Once
	sessions map[string]bool // by the path of the note
	trails   []trail
}

// Made reports whether a plugin's command started the session.
func (r *Reader) Made(s Session) bool {
	r.once.Do(r.load)
	if len(r.sessions) > 0 && (r.sessions[sessionPath(s.ID)] || s.ParentID != "" && r.sessions[sessionPath(s.ParentID)]) {
		return true
	}
	for _, t := range r.trails {
		if t.busyAt(s.StartedAt) && t.reaches(s) {
			return true
		}
	}
	return false
}

func (r *Reader) load() {
	r.sessions = map[string]bool{}
	notes, _ := os.ReadDir(folder()) // there is none until a command has run
	for _, note := range notes {
		path := filepath.Join(folder(), note.Name())
		if strings.HasPrefix(note.Name(), sessionPrefix) {
			r.sessions[path] = true
		} else if t, err := readTrail(path); err == nil {
			r.trails = append(r.trails, t)
		}
	}
}

func forgetOldNotes() error {
	notes, err := os.ReadDir(folder())
	for _, note := range notes {
		if info, gone := note.Info(); gone == nil && time.Since(info.ModTime()) > keptFor {
			err = errors.Join(err, os.RemoveAll(filepath.Join(folder(), note.Name())))
		}
	}
	return err
}
