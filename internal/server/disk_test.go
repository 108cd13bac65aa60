package server_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/postlude-dev/postlude/api"
)

// noise is text that does not compress away.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// eachFile passes over files that a running gateway deletes meanwhile.
func eachFile(t *testing.T, dir string, visit func(path string, size int64)) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				visit(path, info.Size())
			}
		}
		return nil
	}))
}

// tableRows decompresses a Pebble table, with its overwritten rows.
func tableRows(t *testing.T, path string) (rows []byte) {
	file, err := vfs.Default.Open(path)
	check(t, err)
	readable, err := sstable.NewSimpleReadable(file)
	check(t, err)
	table, err := sstable.NewReader(t.Context(), readable, sstable.ReaderOptions{})
	check(t, err)
	defer table.Close()
	iterator, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	check(t, err)
	defer iterator.Close()
	for row := iterator.First(); row != nil; row = iterator.Next() {
		value, _, err := row.Value(nil)
		check(t, err)
		rows = append(append(rows, row.K.UserKey...), value...)
	}
	return rows
}

func (r *rig) filesWith(text string) (paths []string) {
	eachFile(r.t, r.Dir, func(path string, _ int64) {
		data, err := os.ReadFile(path)
		if check(r.t, err); strings.HasSuffix(path, ".sst") {
			data = tableRows(r.t, path)
		}
		if bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
	})
	return paths
}

func TestPurgeLeavesNoTrace(t *testing.T) {
	r := start(t, "")
	secret, kept := rand.Text(), rand.Text()
	r.end("s", "", secret)
	r.end("s", "", secret, secret+noise(300_000))
	r.worker.ack(r.worker.one(""), `{"kind": "failed", "retryable": false, "error": "cannot parse `+secret+`"}`)
	held := r.worker.one("")
	r.end("other", "", kept)
	r.Restart()

	equal(t, call[api.Purged](r.admin, "DELETE /v1/sessions/s", ""), api.Purged{SessionID: "s", Released: 2, ReadBy: []string{"p:k"}})
	r.worker.refused(ackRoute(held), processed, api.CodeStaleClaim, "")
	r.admin.refused("POST /v1/sessions", session("s", "", secret), api.CodePurged, "")
	r.admin.refused("GET /v1/sessions/s/transcript", "", api.CodePurged, "")
	r.Stop()
	equal(t, r.filesWith(secret), nil)
	equal(t, len(r.filesWith(kept)) > 0, true)
}

func TestPruningFreesTheDiskAndResendingRestores(t *testing.T) {
	r := start(t, "")
	large := noise(8 << 20)
	r.end("large", "", large)
	r.end("small", "", "a", "b")
	r.end("pinned", "", "a")
	before := r.diskUse()
	for _, c := range r.worker.claim(`{"limit": 2}`) {
		r.worker.ack(c, processed)
	}
	r.Configure(`{"retention": {"pruneAfterMs": 1}, "claims": {"sweepCadenceMs": 20}}`)
	eventually(t, "the disk is freed", func() bool { return r.show("small").Pruned && r.diskUse() < before-4<<20 })
	equal(t, r.show("pinned").Pruned, false)
	r.admin.refused("GET /v1/sessions/small/transcript", "", api.CodePruned, "send")

	r.Configure(`{"retention": null}`)
	equal(t, []bool{r.end("small", "", "a").Duplicate, r.show("small").Pruned}, []bool{true, true})
	equal(t, []bool{r.end("small", "", "a", "b").Duplicate, r.end("large", "", large).Duplicate}, []bool{true, true})
	equal(t, r.admin.texts("/v1/sessions/small/transcript"), []string{"a", "b"})
	equal(t, r.admin.texts("/v1/sessions/large/transcript?fromSeq=1")[0] == large, true)
	equal(t, r.counts().Pending, 1)
}

func TestPruningSmallTranscriptsFreesTheDisk(t *testing.T) {
	r := start(t, "")
	for i := range 160 {
		r.end(fmt.Sprint(i), `"storeOnly": true,`, noise(100_000))
	}
	r.Configure(`{"retention": {"pruneAfterMs": 1}}`)
	defer func() { t.Log(r.diskUse(), "bytes are in use") }()
	eventually(t, "the disk is freed", func() bool { return r.diskUse() < 160*100_000 })
}

func (r *rig) diskUse() (total int64) {
	eachFile(r.t, r.Dir, func(_ string, size int64) { total += size })
	return total
}
