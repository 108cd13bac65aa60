package transcript

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// knownSchema is the latest version of OpenClaw's agent schema that has been checked.
const knownSchema = 23

var (
	storeName    = regexp.MustCompile(`(?i)^openclaw-agent.*\.sqlite$`)
	databaseName = regexp.MustCompile(`(?i)\.(sqlite3?|db)$`)

	neededColumns = strings.Fields(`session_windows.session_id session_windows.session_key
		transcript_events.session_id transcript_events.seq transcript_events.created_at transcript_events.event_json`)
)

// NamedLikeStore reports whether a file has the name of OpenClaw's SQLite store.
// Only its name can tell: closing a file drops the locks that SQLite holds on it.
func NamedLikeStore(path string) bool {
	return NamedLikeDatabase(path) && storeName.MatchString(filepath.Base(path))
}

// NamedLikeDatabase reports whether a file has an extension that SQLite files have.
func NamedLikeDatabase(path string) bool { return databaseName.MatchString(filepath.Ext(path)) }

// StoreBeside returns the store that has taken over from an OpenClaw sessions folder, or "".
func StoreBeside(folder string) string {
	path := filepath.Join(folder, "..", "agent", "openclaw-agent.sqlite")
	if _, err := os.Stat(path); err != nil || filepath.Base(folder) != "sessions" {
		return ""
	}
	return path
}

// Store is OpenClaw's SQLite store, open for reading beside the running host.
type Store struct {
	// Warning, unless empty, says why the store may not be read in full.
	Warning string

	path    string
	db      *sql.DB
	opener  *Opener
	columns set         // as "table.column"
	resting os.FileInfo // of a store that no host had open
}

// OpenStore opens a store, until the Opener is closed. It fails on a schema that it cannot read.
func (o *Opener) OpenStore(ctx context.Context, path string) (*Store, error) {
	s := &Store{opener: o, columns: set{}}
	if err := s.connect(path); err != nil {
		return nil, err
	}
	o.mu.Lock()
	o.stores = append(o.stores, s)
	o.mu.Unlock()
	if err := s.readSchema(ctx); err != nil {
		return nil, fmt.Errorf("cannot read this as an OpenClaw store: %w", err)
	}
	return s, nil
}

func (s *Store) connect(path string) (err error) {
	if s.path, err = RealPath(path); err != nil {
		return err
	}
	info, err := os.Stat(s.path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return ErrNotRegular
	}
	options := "mode=ro&_pragma=busy_timeout(5000)"
	if _, err := os.Stat(s.path + "-wal"); err != nil {
		// Even a reader would create the log, which it may not be allowed to.
		options, s.resting = options+"&immutable=1", info
	}
	s.db, err = sql.Open("sqlite", (&url.URL{Scheme: "file", Path: s.path, RawQuery: options}).String())
	return err
}

// checkRested fails if a host has written to a store that was read without locks.
func (s *Store) checkRested() error {
	if s.resting == nil {
		return nil
	}
	info, err := os.Stat(s.path)
	if err == nil && !unchanged(s.resting, info) {
		err = errors.New("OpenClaw opened its store while it was being read: try again")
	}
	return err
}

func (s *Store) readSchema(ctx context.Context) error {
	var version int
	if err := s.db.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	var column string
	err := s.each(ctx, `SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.rootpage > 0`, nil, []any{&column}, func() error {
		s.columns[column] = true
		return nil
	})
	if err != nil {
		return err
	}
	for _, column := range neededColumns {
		if !s.columns[column] {
			return fmt.Errorf("schema %d is unknown, and has no %s; Postlude reads up to schema %d, so look for a newer Postlude", version, column, knownSchema)
		}
	}
	if version > knownSchema {
		s.Warning = fmt.Sprintf("schema %d is newer than the %d that Postlude knows, so sessions may be missed: look for a newer Postlude", version, knownSchema)
	}
	return nil
}

var optionalColumn = regexp.MustCompile(`\{(\w+\.\w+)\}`)

// each scans the rows of a query, and calls visit after each. A column written
// as {table.column} is NULL in a schema that lacks it.
func (s *Store) each(ctx context.Context, query string, args, into []any, visit func() error) error {
	query = optionalColumn.ReplaceAllStringFunc(query, func(column string) string {
		if column = strings.Trim(column, "{}"); s.columns[column] {
			return column
		}
		return "NULL"
	})
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return errors.Join(rows.Err(), s.checkRested())
}
