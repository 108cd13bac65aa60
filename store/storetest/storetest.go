// Package storetest opens a real store, on a real embedded broker, for tests.
package storetest

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/store"
)

// Store is a store that this test is the writer of.
type Store struct {
	*store.Writer
	Broker *broker.Broker
	Dir    string

	t    testing.TB
	rows *store.Store
}

// Open starts an empty store that is closed with the test.
func Open(t testing.TB) *Store {
	t.Helper()
	s := &Store{t: t, Dir: t.TempDir()}
	s.open()
	t.Cleanup(s.close)
	return s
}

// Restart closes everything and opens the same data again.
func (s *Store) Restart() {
	s.t.Helper()
	s.close()
	s.open()
}

func (s *Store) open() {
	var err error
	log := hclog.NewNullLogger()
	s.Broker, err = broker.Open(s.t.Context(), broker.Options{Dir: filepath.Join(s.Dir, "broker"), Logger: log})
	s.check(err)
	s.rows, err = store.Open(store.Options{Dir: filepath.Join(s.Dir, "pebble"), Broker: s.Broker, Logger: log})
	s.check(err)
	s.Writer, err = s.rows.Lead(s.t.Context())
	s.check(err)
}

func (s *Store) close() {
	s.Close()
	err := s.rows.Close()
	s.Broker.Close()
	s.check(err)
}

func (s *Store) check(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}
