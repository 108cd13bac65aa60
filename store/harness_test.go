package store

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/broker"
)

// rig is a store whose parts a test can stop, replace and damage.
type rig struct {
	*Writer
	t      testing.TB
	dir    string
	fs     vfs.FS
	broker *broker.Broker
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	r.start()
	t.Cleanup(r.stop)
	return r
}

func (r *rig) start() {
	r.t.Helper()
	check(r.t, r.tryStart())
}

func (r *rig) tryStart() (err error) {
	r.broker, err = broker.Open(r.t.Context(), broker.Options{Dir: filepath.Join(r.dir, "broker"), Logger: hclog.NewNullLogger()})
	check(r.t, err)
	s := r.open("pebble")
	if r.Writer, err = s.Lead(r.t.Context()); err != nil {
		check(r.t, s.Close())
		r.broker.Close()
	}
	return err
}

func (r *rig) open(folder string) *Store {
	s, err := Open(Options{Dir: filepath.Join(r.dir, folder), Broker: r.broker, Logger: hclog.NewNullLogger(), FS: r.fs})
	check(r.t, err)
	return s
}

// rival takes the writer's role with a Pebble of its own, behind the rig's back.
func (r *rig) rival(folder string) *Writer {
	s := r.open(folder)
	w, err := s.Lead(r.t.Context())
	check(r.t, err)
	r.t.Cleanup(func() {
		w.Close()
		check(r.t, s.Close())
	})
	return w
}

func (r *rig) stop() {
	if r.Writer != nil {
		r.Close()
		check(r.t, r.store.Close())
		r.broker.Close()
		r.Writer = nil
	}
}

func (r *rig) remove(folder string) { check(r.t, os.RemoveAll(filepath.Join(r.dir, folder))) }

func (r *rig) update(fn func(*Tx)) {
	r.t.Helper()
	check(r.t, r.Update(r.t.Context(), func(tx *Tx) error { fn(tx); return nil }))
}

func (r *rig) put(key, value string) { r.update(func(tx *Tx) { tx.Set(row(key), []byte(value)) }) }

func (r *rig) want(key, value string) {
	r.t.Helper()
	if got := get(r.t, r.Writer, key); got != value {
		r.t.Fatalf("row %q is %.40q, want %.40q", key, got, value)
	}
}

func (r *rig) snapshot() {
	r.upkeep.Lock()
	defer r.upkeep.Unlock()
	check(r.t, r.takeSnapshot(r.t.Context()))
}

func (r *rig) upload(data []byte) *Upload {
	upload := r.NewUpload(r.t.Context())
	_, err := upload.Write(data)
	check(r.t, err)
	check(r.t, upload.Finish())
	return upload
}

func (r *rig) keep(data []byte) (content Content) {
	upload := r.upload(data)
	defer upload.Abandon()
	r.update(func(tx *Tx) { content = upload.Keep(tx) })
	return content
}

func (r *rig) openContent(content Content) io.ReadCloser {
	var source Source
	check(r.t, r.View(r.t.Context(), func(tx *Tx) error { source = tx.Source(content); return nil }))
	return r.Read(r.t.Context(), source)
}

func (r *rig) read(content Content) ([]byte, error) {
	reader := r.openContent(content)
	defer reader.Close()
	return io.ReadAll(reader)
}

func row(key string) Key { return Table('t').Text(key) }

func get(t testing.TB, w *Writer, key string) (value string) {
	t.Helper()
	check(t, w.View(t.Context(), func(tx *Tx) error { value = string(tx.Get(row(key))); return nil }))
	return value
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}
