package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/postlude-dev/postlude/api"
)

var (
	uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	archiveName = regexp.MustCompile(`(?i)\.jsonl\.(?:reset|deleted)\.(\d{4}-\d\d-\d\dT[\d-]{8})`)
	extensions  = regexp.MustCompile(`(?i)(\.(jsonl?|ndjson)(\.(reset|deleted)\..*)?)?(\.zstd?)?$`)

	sidecars = []struct {
		name *regexp.Regexp
		what string
	}{
		{regexp.MustCompile(`(?i)^sessions(-index)?\.json$`), "a session index"},
		{regexp.MustCompile(`(?i)\.trajectory(\.jsonl|-path\.json)`), "a trajectory"},
		{regexp.MustCompile(`(?i)\.checkpoint\.[^.]+\.jsonl`), "a checkpoint"},
		{regexp.MustCompile(`(?i)\.bak([.-]|$)`), "a backup"},
		{regexp.MustCompile(`(?i)\.(tmp|lock)$`), "a temporary file"},
		{regexp.MustCompile(`(?i)\.(sqlite3?|db)-(wal|shm|journal)$`), "a database's log"},
		{regexp.MustCompile(`^[0-9a-f]{64}\.jsonl\.zst$`), "a cold archive, which is read through its store"},
	}
)

// Sidecar says what a file is, if its name is one that hosts give to the files
// beside their transcripts, and otherwise "". Some hold copies of a session.
func Sidecar(path string) string {
	for _, sidecar := range sidecars {
		if sidecar.name.MatchString(filepath.Base(path)) {
			return sidecar.what
		}
	}
	return ""
}

// ArchivedAt returns the time in an archive's name, as text that sorts, or "".
func ArchivedAt(path string) string {
	if match := archiveName.FindStringSubmatch(filepath.Base(path)); match != nil {
		return match[1]
	}
	return ""
}

// Archived reports whether a file's name or folder says that its session has ended.
func Archived(path string) bool {
	return ArchivedAt(path) != "" || filepath.Base(filepath.Dir(path)) == "archived_sessions"
}

// NamedLikeOne reports whether a file has an extension that transcripts have.
func NamedLikeOne(path string) bool { return stem(path) != filepath.Base(path) }

// stem is a file's name without what compressing and archiving add, and without its extension.
func stem(path string) string {
	return extensions.ReplaceAllString(filepath.Base(path), "")
}

// foreignStem is the stem of a path that may have been written on another system.
func foreignStem(path string) string {
	return extensions.ReplaceAllString(path[strings.LastIndexAny(path, `/\`)+1:], "")
}

func isUUID(s string) bool { return len(s) == 36 && uuidPattern.MatchString(s) }

func isUUIDVersion(s string, version byte) bool { return isUUID(s) && s[14] == version }

// fallbackID names a host's session whose records give no id: as the host
// named the file, or else by its first entries, which stay as the file grows.
func (f *File) fallbackID(first []api.Entry) string {
	if id := uuidPattern.FindString(stem(f.path)); id != "" {
		return id
	}
	digest := newFingerprint()
	digest.add(first)
	return digest.id(stem(f.path))
}

// fingerprint is a hash of entries, and so blind to how their file was saved.
type fingerprint struct{ hash hash.Hash }

func newFingerprint() fingerprint { return fingerprint{sha256.New()} }

func (f fingerprint) add(entries []api.Entry) {
	for _, e := range entries {
		fmt.Fprintf(f.hash, "%s %s %d %q %q %d\n", e.Role, e.Kind, e.Timestamp, e.Tool, e.ToolCallID, len(e.Text))
		_, _ = io.WriteString(f.hash, e.Text) // a hash never fails
	}
}

func (f fingerprint) id(name string) string {
	return strings.ToValidUTF8(name, "_") + "-" + hex.EncodeToString(f.hash.Sum(nil)[:8])
}
