package watch_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/hosttest"
	"github.com/postlude-dev/postlude/internal/source"
	"github.com/postlude-dev/postlude/internal/watch"
)

func TestTheFirstScanGivesWorkOnlyForLiveSessions(t *testing.T) {
	r := newRig(t)
	r.say("old", "history")
	r.wait(time.Hour)
	r.say("live", "hello")
	r.write("archived_sessions/put-away.jsonl", hosttest.Claude{ID: "put-away"}.Said("bye"))
	r.write("live.jsonl.bak", hosttest.Claude{ID: "backup"}.Said("copy"))
	r.scan()
	equal(t, "stored", r.sessions(), 2)
	r.scanIdle("live 1: hello")

	r.say("old", "resumed")
	r.scan()
	r.scanIdle("old 2: resumed")
	_, err := r.gw.Admin.Backfill(t.Context(), api.BackfillRequest{ConsumerID: r.stored("old").Claims[0].ConsumerID})
	must(t, err)
	r.scan("old 2: history", "put-away 1: bye")
	r.hasProblem("")
}

func TestAResumeUploadsOnlyWhatIsNew(t *testing.T) {
	r := newRig(t)
	r.say("s", strings.Repeat("x", 1<<20))
	r.wait(time.Hour)
	r.scan()
	for revision, text := range []string{"s 2: more", "s 3: more"} {
		r.restart()
		r.uploaded.Store(0)
		r.say("s", "more")
		r.scanIdle(text)
		if sent := r.uploaded.Load(); sent > 1000 {
			t.Errorf("resume %d sent %d bytes", revision, sent)
		}
	}
	equal(t, "entries", r.stored("s").Entries, 3)
}

func TestASessionThatIsRewrittenOrPrunedGoesWhole(t *testing.T) {
	r := newRig(t)
	r.say("s", "a", "b")
	r.scan()
	r.scanIdle("s 1: a b")
	must(t, os.Remove(r.path("s.jsonl")))
	r.say("s", "a", "c", "d")
	r.scanIdle("s 2: c d")

	r.gw.Configure(`{"retention": {"pruneAfterMs": 1}, "claims": {"sweepCadenceMs": 10}}`)
	for deadline := time.Now().Add(time.Minute); !r.stored("s").Pruned && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	equal(t, "pruned", r.stored("s").Pruned, true)
	r.say("s", "e")
	r.scanIdle("s 3: e")
}

func TestAHalfWrittenLineWaitsForItsRest(t *testing.T) {
	r := newRig(t)
	r.scan()
	line := hosttest.Claude{ID: "s"}.Said("second")
	r.say("s", "first")
	r.write("s.jsonl", line[:50])
	r.scanIdle("s 1: first")
	r.write("s.jsonl", line[50:])
	r.scanIdle("s 2: second")
}

func TestUnchangedFilesAreNotRead(t *testing.T) {
	r := newRig(t)
	written := r.now
	r.say("s", "a")
	r.scan()
	r.scanIdle("s 1: a")
	must(t, os.Remove(r.path("s.jsonl")))
	hosttest.Append(t, r.path("s.jsonl"), hosttest.Claude{ID: "s"}.Said("b"), written)
	r.restart()
	r.scanIdle()
}

func TestCatchingUp(t *testing.T) {
	r := newRig(t)
	r.scan()
	r.say("while-off", "a")
	r.wait(48 * time.Hour)
	// The watcher was killed while it wrote its cursor.
	hosttest.Append(t, filepath.Join(r.options.Dir, "cursor.jsonl"), `{"id":"`, r.now)
	r.host = r.host.WithRetryBudget(0)
	r.restart()
	r.gw.Stop()
	if r.watcher.Scan(t.Context()) == nil {
		t.Error("a scan succeeded with no gateway")
	}
	r.gw.Restart()
	r.scan("while-off 1: a")
}

func TestAnotherGatewayGetsEverything(t *testing.T) {
	r := newRig(t)
	r.scan()
	r.say("s", "a")
	r.scanIdle("s 1: a")
	first := r.gw
	r.newGateway()
	r.scan()
	equal(t, "stored", r.sessions(), 1)
	r.say("s", "b")
	r.scanIdle("s 2: b")

	// The first one has fallen behind the cursor, as one restored from a backup has.
	r.gw, r.host = first, first.Admin
	r.plugin = first.Client(first.Token(api.TokenRequest{Role: api.TokenPlugin, Plugin: "p"}))
	r.restart()
	r.scan("s 2: b")
}

func TestAReceiptFromTheFutureIsVoid(t *testing.T) {
	r := newRig(t)
	report := func(receipt api.Receipt) api.Receipt {
		answer, err := r.host.ReportSources(t.Context(), api.Watcher{ID: "w", Receipt: receipt})
		must(t, err)
		return answer.Receipt
	}
	first := report(api.Receipt{})
	equal(t, "the next", report(first), api.Receipt{Epoch: first.Epoch, Serial: 2})
	equal(t, "a repeat", report(first), api.Receipt{Epoch: first.Epoch, Serial: 3})
	equal(t, "same epoch", report(api.Receipt{Epoch: first.Epoch, Serial: 4}).Epoch == first.Epoch, false)
}

func TestTheCursorIsPrivateAndHasOneOwner(t *testing.T) {
	r := newRig(t)
	info, err := os.Stat(filepath.Join(r.options.Dir, "cursor.jsonl"))
	must(t, err)
	equal(t, "mode", info.Mode().Perm(), 0o600)
	_, err = watch.Open(r.host, r.options)
	equal(t, "busy", errors.Is(err, watch.ErrBusy), true)
}

func TestAClockThatRunsAhead(t *testing.T) {
	r := newRig(t)
	hosttest.Append(t, r.path("s.jsonl"), hosttest.Claude{ID: "s"}.Said("a"), r.now.AddDate(1, 0, 0))
	r.scan()
	r.scanIdle("s 1: a")
}

func TestExclusionsAndSecrets(t *testing.T) {
	r := newRig(t)
	var err error
	r.options.Import.Exclude, err = source.Exclude([]string{"*-scratch", "/srv/private"})
	must(t, err)
	r.restart()
	r.scan()
	r.write("my-scratch/a.jsonl", hosttest.Claude{ID: "a"}.Said("by path"))
	r.write("b.jsonl", hosttest.Claude{ID: "b", Dir: "/srv/private/diary"}.Said("by folder"))
	r.write("c.jsonl", hosttest.Claude{ID: "c", Dir: "/srv/private-ish"}.Said("ghp_"+strings.Repeat("a1", 18)))
	r.scanIdle("c 1: [masked:github-token]")
	equal(t, "masked", r.sources()[0].Masked, 1)

	r.options.Import.Exclude = source.Exclusions{}
	r.restart()
	r.scan("a 1: by path", "b 1: by folder")
}

func TestProblemsAreReportedUntilTheyPass(t *testing.T) {
	r := newRig(t)
	r.scan()
	packed := string(hosttest.Compress(t, hosttest.Claude{ID: "s"}.Said("a")))
	r.write("s.jsonl.zst", packed[:20])
	r.scanIdle()
	r.hasProblem("decompressing zstd")
	r.write("s.jsonl.zst", packed[20:])
	r.scanIdle("s 1: a")
	r.hasProblem("")

	r.wait(time.Hour)
	r.write("new.jsonl", `{"format": "of next year"}`)
	r.scanIdle()
	r.scanIdle()
	r.hasProblem("yields no sessions")
	r.say("t", "b")
	r.scan()
	r.hasProblem("")

	must(t, os.RemoveAll(r.root))
	r.scan()
	r.hasProblem("no such file")
}

func TestSamples(t *testing.T) {
	r := newRig(t)
	if os.CopyFS(r.root, os.DirFS("../../../shared/samples")) != nil {
		t.Skip("no samples beside the repository")
	}
	r.wait(time.Hour)
	r.scan()
	equal(t, "stored", r.sessions(), 530)
	r.hasProblem("")
	r.uploaded.Store(0)
	r.scanIdle()
	equal(t, "sent again", r.uploaded.Load(), 0)
}
