package store

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/pack"
)

func (r *rig) collect() { check(r.t, r.collectGarbage(r.t.Context(), time.Now().Add(time.Hour))) }

func (r *rig) holds(o object) bool {
	_, _, err := r.broker.Objects.Next(r.t.Context(), o.Name, 0)
	if !errors.Is(err, broker.ErrNoChunk) {
		check(r.t, err)
	}
	return err == nil
}

func TestContentOfEverySizeReadsBack(t *testing.T) {
	r := newRig(t)
	for _, size := range []int{0, 1, InlineBytes, InlineBytes + 1, chunkBytes, 3*chunkBytes + 7} {
		data := randomBytes(size)
		var content Content
		check(t, pack.Decode(pack.Encode(new(r.keep(data))), &content))
		r.collect()
		if read, err := r.read(content); !bytes.Equal(read, data) || content.Inline() != (size <= InlineBytes) {
			t.Errorf("size %d: read %d bytes, %v", size, len(read), err)
		}
	}
}

func TestDroppedContentOutlivesItsReader(t *testing.T) {
	r := newRig(t)
	data := randomBytes(2 * chunkBytes)
	content := r.keep(data)
	reader := r.openContent(content)
	r.update(func(tx *Tx) { tx.Drop(content) })
	r.collect()
	if read, err := io.ReadAll(reader); !bytes.Equal(read, data) {
		t.Fatalf("read %d bytes, %v", len(read), err)
	}

	check(t, reader.Close())
	if r.collect(); r.holds(content.object) {
		t.Error("the object is still there")
	}
	if _, err := r.read(content); !errors.Is(err, ErrDamaged) {
		t.Errorf("missing content gave %v", err)
	}
}

func TestUploadsThatAreNotKeptAreCollected(t *testing.T) {
	r := newRig(t)
	rolledBack, crashed := r.upload(randomBytes(chunkBytes)), r.upload(randomBytes(chunkBytes))
	if r.Update(t.Context(), func(tx *Tx) error { rolledBack.Keep(tx); return io.EOF }) == nil {
		t.Fatal("the update succeeded")
	}
	rolledBack.Abandon()
	if r.collect(); r.holds(rolledBack.spill.object) || !r.holds(crashed.spill.object) {
		t.Fatal("only the abandoned upload should have gone")
	}

	r.stop()
	r.start()
	if r.collect(); r.holds(crashed.spill.object) {
		t.Error("the upload that a restart cut off is still there")
	}
}

func TestDroppedContentLeavesPebbleOnceItIsHalfOfAll(t *testing.T) {
	r := newRig(t)
	var contents []Content
	for range 8 {
		contents = append(contents, r.keep(randomBytes(InlineBytes)))
	}
	check(t, r.store.db.Flush())
	for _, step := range []struct {
		drop []Content
		want uint64
	}{{contents[:1], 8}, {contents[1:5], 3}} {
		for _, content := range step.drop {
			r.update(func(tx *Tx) { tx.Drop(content) })
		}
		_, err := r.store.reclaim(t.Context(), 0, 1)
		check(t, err)
		held, err := r.store.db.EstimateDiskUsage(Table(tableInline), Table(tableInline).End())
		if check(t, err); held/InlineBytes != step.want {
			t.Errorf("Pebble holds %d contents, want %d", held/InlineBytes, step.want)
		}
	}
}

func TestScrubLeavesNoTrace(t *testing.T) {
	r := newRig(t)
	// Random bytes pass through every compressor as they are.
	secret := string(randomBytes(64))
	r.put("secret", secret)
	r.put("other", "stays")
	r.snapshot()
	if found := filesHolding(t, r.dir, secret[16:48]); len(found) < 2 {
		t.Fatalf("the search finds it only in %v, so it would prove nothing", found)
	}

	r.update(func(tx *Tx) {
		tx.Delete(row("secret"))
		tx.WantScrub()
	})
	check(t, r.Scrub(t.Context()))
	if found := filesHolding(t, r.dir, secret[16:48]); len(found) > 0 {
		t.Errorf("still in %v", found)
	}

	r.stop()
	r.remove("pebble")
	r.start()
	r.want("secret", "")
	r.want("other", "stays")
}
