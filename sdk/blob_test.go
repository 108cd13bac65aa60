package sdk_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

const fileLimit = 3 << 20

func openFiles(t testing.TB, client *sdk.Client) *sdk.Blobs[string] {
	t.Helper()
	return got(sdk.OpenBlobs[string](client, api.BlobOptions{Namespace: "files", MaxEntries: 10, MaxBytesPerEntry: fileLimit, MaxBytesPerNamespace: 10 * fileLimit})).must(t)
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func TestBlobsComeBackWhole(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	files := openFiles(t, r.plugin)
	for _, size := range []int64{0, 1, 128 << 10, 128<<10 + 1, fileLimit} {
		succeeds(t, files.Register(ctx, "k", noise(size), "line\nbreak"))
		blob := got(files.Lookup(ctx, "k")).must(t)
		same(t, "the metadata", blob.Metadata, "line\nbreak")
		same(t, "the size", blob.SizeBytes, size)
		same(t, "the bytes match", bytes.Equal(got(io.ReadAll(blob)).must(t), got(io.ReadAll(noise(size))).must(t)), true)
		succeeds(t, blob.Close())
	}
	same(t, "registerIfAbsent", got(files.RegisterIfAbsent(ctx, "k", noise(fileLimit), "")).must(t), false)
	same(t, "the entries", len(gather(files.Entries(ctx)).must(t)), 1)
	same(t, "delete", got(files.Delete(ctx, "k")).must(t), true)
	same(t, "a missing blob", got(files.Lookup(ctx, "k")).must(t), nil)
}

func TestFailedUploadsChangeNothing(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	files := openFiles(t, r.plugin)
	succeeds(t, files.Register(ctx, "k", strings.NewReader("old"), "old"))

	for _, size := range []int64{fileLimit + 1, 8 * fileLimit} {
		_ = got(0, files.Register(ctx, "k", noise(size), "")).mustFail(t, api.CodeBlobLimitExceeded)
	}
	_ = got(0, files.Register(ctx, " ", noise(fileLimit), "")).mustFail(t, api.CodeBlobInvalidInput)
	unreadable := errors.New("the disk has gone")
	same(t, "the error", files.Register(ctx, "k", io.MultiReader(noise(1<<20), iotest.ErrReader(unreadable)), ""), unreadable)
	same(t, "the metadata", gather(files.Entries(ctx)).must(t)[0].Metadata, "old")
}

func TestExpiredBlobsWaitForTheirPlugin(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	files := openFiles(t, r.plugin)
	for _, key := range []string{"a", "b"} {
		succeeds(t, files.Register(ctx, key, strings.NewReader("x"), key+".png", sdk.TTL(time.Millisecond)))
	}
	for len(gather(files.Entries(ctx)).must(t)) > 0 {
		t.Log("not expired yet")
	}
	info, _, err := files.DeleteExpiredKey(ctx, "a")
	same(t, "the one", got(info, err).must(t).Metadata, "a.png")
	same(t, "the rest", got(files.DeleteExpired(ctx)).must(t)[0].Metadata, "b.png")
}
