package hosttest

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite" // the driver
)

// schema has the columns of OpenClaw's agent schema 23 that bear on sessions.
const schema = `PRAGMA journal_mode = WAL; PRAGMA user_version = 23;
CREATE TABLE session_nodes (session_key TEXT PRIMARY KEY, current_session_id TEXT, entry_json TEXT DEFAULT '{}', updated_at INTEGER,
	spawned_by TEXT, parent_session_key TEXT, fork_source_session_key TEXT);
CREATE TABLE session_windows (session_id TEXT PRIMARY KEY, session_key TEXT, transcript_updated_at INTEGER, status TEXT, chat_type TEXT,
	spawned_by TEXT, parent_session_key TEXT);
CREATE TABLE transcript_events (session_id TEXT, seq INTEGER, created_at INTEGER, event_json TEXT, event_zstd BLOB, PRIMARY KEY (session_id, seq));
CREATE TABLE session_transcript_archives (session_id TEXT, generation TEXT, session_key TEXT, reason TEXT, encoding TEXT, archive_blob BLOB,
	created_at INTEGER, PRIMARY KEY (session_id, generation));
CREATE TABLE session_transcript_cold_archives (session_id TEXT PRIMARY KEY, archive_name TEXT, last_seq INTEGER, storage TEXT, archive_blob BLOB);`

// Store is an OpenClaw SQLite store that its host has open.
type Store struct {
	Path string

	t  testing.TB
	db *sql.DB
}

// NewStore makes the store in an agent's folder.
func NewStore(t testing.TB, agentDir string) *Store {
	t.Helper()
	s := &Store{Path: filepath.Join(agentDir, "agent", "openclaw-agent.sqlite"), t: t}
	check(t, os.MkdirAll(filepath.Dir(s.Path), 0o700))
	var err error
	s.db, err = sql.Open("sqlite", (&url.URL{Scheme: "file", Path: s.Path, RawQuery: "_pragma=synchronous(off)"}).String())
	check(t, err)
	s.db.SetMaxOpenConns(1)
	t.Cleanup(s.Close)
	s.Exec(schema)
	return s
}

// Close stops the host.
func (s *Store) Close() { check(s.t, s.db.Close()) }

// Exec runs SQL on the host's one connection.
func (s *Store) Exec(query string, args ...any) {
	s.t.Helper()
	_, err := s.db.Exec(query, args...)
	check(s.t, err)
}

// Begin makes a new session the current one of its key.
func (s *Store) Begin(id, key, spawnedBy string, at time.Time) {
	s.t.Helper()
	s.Exec(`REPLACE INTO session_nodes (session_key, current_session_id, updated_at) VALUES (?, ?, ?)`, key, id, at.UnixMilli())
	s.Exec(`INSERT INTO session_windows (session_id, session_key, spawned_by) VALUES (?, ?, nullif(?, ''))`, id, key, spawnedBy)
	s.Add(id, at, Opening(id))
}

// Add appends records, and compresses those of a kilobyte or more.
func (s *Store) Add(id string, at time.Time, records ...string) {
	s.t.Helper()
	for _, record := range records {
		var text, packed any = record, nil
		if len(record) >= 1<<10 {
			text, packed = nil, Compress(s.t, record)
		}
		s.Exec(`INSERT INTO transcript_events SELECT ?1, coalesce(max(seq) + 1, 0), ?2, ?3, ?4 FROM transcript_events WHERE session_id = ?1`,
			id, at.UnixMilli(), text, packed)
	}
	s.Exec(`UPDATE session_windows SET transcript_updated_at = ? WHERE session_id = ?`, at.UnixMilli(), id)
}

// Delete archives a session's text, in the store and as a file, and forgets the rest.
func (s *Store) Delete(id, text string, at time.Time) {
	s.t.Helper()
	packed := Compress(s.t, text)
	s.Exec(`INSERT INTO session_transcript_archives SELECT session_id, 'g1', session_key, 'deleted', 'zstd', ?, ? FROM session_windows WHERE session_id = ?`,
		packed, at.UnixMilli(), id)
	s.Exec(`DELETE FROM transcript_events WHERE session_id = ?1; DELETE FROM session_windows WHERE session_id = ?1;
		DELETE FROM session_nodes WHERE current_session_id = ?1`, id)
	Append(s.t, s.artifact(id+".jsonl.deleted."+at.UTC().Format("2006-01-02T15-04-05.000Z")+".g1.zst"), string(packed), at)
}

// Freeze moves a session's records to cold storage, in a file or in the store.
func (s *Store) Freeze(id string, inFile bool, records ...string) {
	s.t.Helper()
	text := `{"kind":"header","version":1}` + "\n"
	for seq, record := range records {
		text += fmt.Sprintf(`{"kind":"event","row":{"seq":%d,"event_json":%q}}`+"\n", seq, record)
	}
	packed := Compress(s.t, text+`{"kind":"fts","row":{}}`)
	name, storage, blob := fmt.Sprintf("%x%s", id, strings.Repeat("0", 64))[:64]+".jsonl.zst", "sqlite", any(packed)
	if inFile {
		storage, blob = "file", nil
		Append(s.t, s.artifact("cold/"+name), string(packed), time.Now())
	}
	s.Exec(`INSERT INTO session_transcript_cold_archives VALUES (?, ?, ?, ?, ?)`, id, name, len(records)-1, storage, blob)
	s.Exec(`DELETE FROM transcript_events WHERE session_id = ?`, id)
}

func (s *Store) artifact(name string) string { return filepath.Join(s.Path, "../../sessions", name) }
