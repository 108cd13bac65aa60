package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postlude-dev/postlude/api"
)

// write makes a file in a folder whose name says nothing of the test, since
// paths are evidence of a session's host.
func write(t testing.TB, name, text string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sessions")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return writeAt(t, filepath.Join(dir, name), text)
}

func writeAt(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tryRead(path string) ([]api.Session, Stats, error) {
	f, err := Open(path)
	if err != nil {
		return nil, Stats{}, err
	}
	defer f.Close()
	var sessions []api.Session
	for s, err := range f.Sessions() {
		if err != nil {
			return sessions, f.Stats, err
		}
		var entries []api.Entry
		for e, err := range s.Entries() {
			if err != nil {
				return sessions, f.Stats, err
			}
			entries = append(entries, e)
		}
		sessions = append(sessions, api.Session{SessionHeader: s.Header, Entries: entries})
	}
	return sessions, f.Stats, nil
}

func readAll(t testing.TB, path string) ([]api.Session, Stats) {
	t.Helper()
	sessions, stats, err := tryRead(path)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	for _, s := range sessions {
		for i, e := range s.Entries {
			if e.Seq != i+1 {
				t.Fatalf("%s: entry %d has seq %d", path, i+1, e.Seq)
			}
		}
	}
	return sessions, stats
}

func readOne(t testing.TB, path string) (api.Session, Stats) {
	t.Helper()
	sessions, stats := readAll(t, path)
	if len(sessions) != 1 {
		t.Fatalf("%s has %d sessions, want 1", path, len(sessions))
	}
	return sessions[0], stats
}

// script writes each entry as "role/kind(tool)!^: text", where ! is
// an error and ^ inherited.
func script(s api.Session) []string {
	var lines []string
	for _, e := range s.Entries {
		label := strings.TrimSuffix(string(e.Role)+"/"+string(e.Kind), "/")
		if e.Tool != "" {
			label += "(" + e.Tool + ")"
		}
		if e.IsError {
			label += "!"
		}
		if e.Inherited {
			label += "^"
		}
		lines = append(lines, fmt.Sprintf("%s: %s", label, e.Text))
	}
	return lines
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// checkGrowth cuts a log after and in the middle of each line. What is left
// must give the same session id and the first entries of the whole.
func checkGrowth(t *testing.T, name, text string) {
	t.Helper()
	path := write(t, name, text)
	whole, _ := readOne(t, path)
	offset := 0
	for line := range strings.Lines(text) {
		for _, cut := range []int{offset + len(line)/2, offset + len(line)} {
			sessions, _, _ := tryRead(writeAt(t, path, text[:cut]))
			for _, s := range sessions {
				equal(t, fmt.Sprint("id of the first bytes ", cut), s.SessionID, whole.SessionID)
				equal(t, fmt.Sprint("entries of the first bytes ", cut), s.Entries, whole.Entries[:len(s.Entries)])
			}
		}
		offset += len(line)
	}
}

func splitScript(split splitter, text string) []string {
	var b builder
	split(&b, text)
	return script(api.Session{Entries: b.flush()})
}
