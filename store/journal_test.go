package store

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/postlude-dev/postlude/api"
)

// unreliable is the real journal behind a link that a test controls.
type unreliable struct {
	journal
	append func(deliver func() error) error
}

func (u unreliable) Append(ctx context.Context, last uint64, record []byte) error {
	return u.append(func() error { return u.journal.Append(ctx, last, record) })
}

// link changes the journal from the writer's own goroutine, between two groups.
func (r *rig) link(append func(deliver func() error) error) {
	r.upkeep.Lock()
	defer r.upkeep.Unlock()
	r.update(func(*Tx) {
		r.store.journal, r.store.appendDeadline = unreliable{r.broker.Journal, append}, 300*time.Millisecond
	})
}

func set(key, value string) func(*Tx) error {
	return func(tx *Tx) error { tx.Set(row(key), []byte(value)); return nil }
}

func TestPowerLossTakesNothingConfirmed(t *testing.T) {
	disk := vfs.NewCrashableMem()
	r := &rig{t: t, dir: t.TempDir(), fs: disk}
	r.start()
	t.Cleanup(r.stop)
	r.put("flushed", "yes")
	check(t, r.store.db.Flush())
	r.put("unflushed", "yes")

	r.fs = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 0})
	r.stop()
	r.start()
	r.want("flushed", "yes")
	r.want("unflushed", "yes")
}

func TestADeposedWriterCommitsNothing(t *testing.T) {
	r := newRig(t)
	r.put("a", "before")
	rival := r.rival("rival")

	if err := r.Update(t.Context(), set("a", "stale")); api.CodeOf(err) != api.CodeUnavailable {
		t.Fatalf("got %v, want UNAVAILABLE", err)
	}
	<-r.Done()
	if got := get(t, rival, "a"); got != "before" {
		t.Errorf("the new writer reads %q", got)
	}
	check(t, rival.Update(t.Context(), set("a", "after")))
	rival.Close()

	r.stop()
	r.start()
	r.want("a", "after")
}

func TestALostConfirmationCommitsOnce(t *testing.T) {
	r := newRig(t)
	r.link(func(deliver func() error) error { return errors.Join(deliver(), context.DeadlineExceeded) })
	r.update(func(tx *Tx) { tx.Next(row("counter")) })

	r.stop()
	r.remove("pebble")
	r.start()
	r.want("counter", "\x01")
}

func TestALostPublishIsSentAgain(t *testing.T) {
	r := newRig(t)
	var sent atomic.Int32
	r.link(func(deliver func() error) error {
		if sent.Add(1) == 1 {
			return context.DeadlineExceeded
		}
		return deliver()
	})
	r.put("a", "1")
	r.want("a", "1")
}

func TestPastTheDeadlineTheOutcomeIsUnknownToAllInTheGroup(t *testing.T) {
	r := newRig(t)
	r.link(func(func() error) error { return context.DeadlineExceeded })
	for _, err := range r.UpdateEach(t.Context(), []func(*Tx) error{set("a", "1"), func(*Tx) error { return nil }}) {
		if api.CodeOf(err) != api.CodeOutcomeUnknown {
			t.Errorf("got %v", err)
		}
	}
	if err := r.View(t.Context(), func(*Tx) error { return nil }); api.CodeOf(err) != api.CodeUnavailable {
		t.Errorf("a view after that gave %v", err)
	}
}

func TestWhatRanBehindAFailedGroupIsNeverAppended(t *testing.T) {
	r := newRig(t)
	appending, ranBehind := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(appending) })
	r.link(func(func() error) error {
		announce()
		<-ranBehind
		return context.DeadlineExceeded
	})
	first := make(chan error)
	go func() { first <- r.Update(t.Context(), set("a", "1")) }()

	<-appending
	err := r.Update(t.Context(), func(tx *Tx) error {
		defer close(ranBehind)
		if seen := tx.Get(row("a")); string(seen) != "1" {
			t.Errorf("behind the group in flight, its row is %q", seen)
		}
		return set("b", "2")(tx)
	})
	if ahead := <-first; api.CodeOf(ahead) != api.CodeOutcomeUnknown || api.CodeOf(err) != api.CodeUnavailable {
		t.Errorf("the group in flight got %v, and the one behind it %v", ahead, err)
	}
	r.stop()
	r.start()
	r.want("b", "")
}

func TestAGroupInPartsAppliesWholeOrNotAtAll(t *testing.T) {
	r := newRig(t)
	large := strings.Repeat("x", 2*r.store.journal.MaxRecordBytes())
	r.put("whole", large)

	var sent atomic.Int32
	r.link(func(deliver func() error) error {
		if sent.Add(1) > 1 {
			return context.DeadlineExceeded
		}
		return deliver()
	})
	if err := r.Update(t.Context(), set("cut short", large)); err == nil {
		t.Fatal("the update succeeded")
	}

	for range 2 { // the second time, the unfinished group lies in the journal's middle
		r.stop()
		r.remove("pebble")
		r.start()
		r.want("whole", large)
		r.want("cut short", "")
	}
}

func TestSnapshotsTrimTheJournalAndRebuildPebble(t *testing.T) {
	r := newRig(t)
	content := r.keep([]byte("inline"))
	for range 2 * chunkBytes / InlineBytes { // so that some chunks are verbatim
		r.keep(randomBytes(InlineBytes))
	}
	for _, value := range []string{"1", "2", "3"} {
		r.put("a"+value, value)
		r.snapshot()
	}
	r.put("after", "4")

	kept, others, err := r.store.snapshots(t.Context())
	check(t, err)
	first, _, err := r.store.journal.Bounds(t.Context())
	check(t, err)
	if len(kept) != 2 || len(others) != 0 || first != kept[1].position.Sequence {
		t.Fatalf("%d snapshots kept, %d others, and the journal starts at %d", len(kept), len(others), first)
	}

	// The newer one loses its rows, so the older one has to serve.
	shelf, err := r.broker.Snapshot(t.Context(), kept[0].position.Sequence)
	check(t, err)
	check(t, shelf.Delete(t.Context(), kept[0].rows.Name))
	r.stop()
	r.remove("pebble")
	r.start()

	r.want("a1", "1")
	r.want("a3", "3")
	r.want("after", "4")
	if data, err := r.read(content); string(data) != "inline" {
		t.Errorf("content reads %q, %v", data, err)
	}
}

func TestAnotherJournalIsRefused(t *testing.T) {
	for name, records := range map[string]int{"shorter": 0, "longer": 10} {
		t.Run(name, func(t *testing.T) {
			r, other := newRig(t), newRig(t)
			r.put("a", "1")
			for range records {
				other.put("b", "2")
			}
			r.stop()
			other.stop()
			r.remove("broker")
			check(t, os.Rename(filepath.Join(other.dir, "broker"), filepath.Join(r.dir, "broker")))
			if err := r.tryStart(); !errors.Is(err, ErrIncompatible) {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestADamagedJournalIsNotServed(t *testing.T) {
	r := newRig(t)
	r.put("a", "a value to damage")
	r.put("b", "later")
	r.stop()
	r.remove("pebble")
	for _, path := range filesHolding(t, r.dir, "a value to damage") {
		data, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("to damage"), []byte("to dam4ge")), 0o600))
	}
	if err := r.tryStart(); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func filesHolding(t *testing.T, dir, text string) (paths []string) {
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}
