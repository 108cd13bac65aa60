package watch_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/internal/hosttest"
)

func user(text string) string { return hosttest.Message("user", text) }

func TestAnArchiveKeepsTheLaneThatItsIndexForgot(t *testing.T) {
	const folder, archive = "agents/main/sessions/", "agents/main/sessions/s.jsonl.reset.2026-02-15T21-48-00.000Z"
	r := newRig(t)
	r.write(folder+"sessions.json", `{"agent:main:telegram:direct:42": {"sessionId": "s"},
		"agent:main:subagent:1": {"sessionId": "child", "spawnedBy": "agent:main:telegram:direct:42"},
		"agent:main:subagent:2": {"sessionId": "orphan"}}`)
	for _, id := range []string{"s", "child", "orphan"} {
		r.write(folder+id+".jsonl", hosttest.Opening(id)+user("a"))
	}
	r.scan()

	must(t, os.Rename(r.path(folder+"s.jsonl"), r.path(archive)))
	must(t, os.WriteFile(r.path(folder+"sessions.json"), []byte(`{"agent:main:telegram:direct:42": {"sessionId": "next"}}`), 0o600))
	r.restart()
	r.scan("s 1: a")

	must(t, os.Remove(r.path(archive)))
	r.write(archive+".zst", string(hosttest.Compress(t, hosttest.Opening("s")+user("a"))))
	r.write(folder+"unseen.jsonl.deleted.2026-02-15T21-48-00Z", hosttest.Opening("unseen")+user("b"))
	r.scanIdle("unseen 1: b")
	for id, lane := range map[string]string{"s": "telegram:direct:42", "child": "telegram:direct:42", "orphan": "(unknown)", "unseen": "(unknown)"} {
		equal(t, id, r.stored(id).LaneID, lane)
	}
}

func TestALiveStore(t *testing.T) {
	r := newRig(t)
	store := hosttest.NewStore(t, r.path("agents/main"))
	store.Begin("s", "agent:main:main", "", r.now)
	store.Add("s", r.now, user("last week"), hosttest.Reset)
	r.wait(time.Hour)
	store.Add("s", r.now, user("a"))
	r.scan()
	equal(t, "entries before the reset", r.stored("s").Entries, 1)

	store.Add("s", r.now, user(strings.Repeat("z", 2000)), hosttest.Reset, user("b"))
	r.scan("s 2: a " + strings.Repeat("z", 30))
	r.scan()
	r.scanIdle("s 3: b")

	store.Add("s", r.now, user("Read HEARTBEAT.md if it exists."), hosttest.Message("assistant", "HEARTBEAT_OK"))
	r.scanIdle()
	equal(t, "revision", r.stored("s").Revision, 4)

	// The host is in the middle of a transaction.
	store.Add("s", r.now, user("c"))
	store.Begin("next", "agent:main:main", "", r.now)
	store.Exec("BEGIN IMMEDIATE")
	store.Add("s", r.now, user("never committed"))
	r.scan("s 5: c")
	store.Exec("ROLLBACK")

	store.Add("next", r.now, user("d"))
	store.Delete("next", hosttest.Opening("next")+user("d"), r.now)
	r.scan("next 1: d")
	equal(t, "lane", r.stored("next").LaneID, "")

	store.Begin("job", "agent:main:cron:7", "", r.now)
	store.Add("job", r.now, user("report"))
	store.Exec(`UPDATE session_windows SET status = 'done'`)
	r.scan()
	equal(t, "kind", r.stored("job").Kind, "cron")
	r.hasProblem("")
}

func TestAStoreThatHasChangedItsForm(t *testing.T) {
	r := newRig(t)
	store := hosttest.NewStore(t, r.path("agents/main"))
	store.Begin("s", "agent:main:main", "", r.now)
	r.scan()
	r.wait(time.Hour)
	store.Exec(`UPDATE session_nodes SET updated_at = ?`, r.now.UnixMilli())
	r.scan()
	r.scanIdle()
	r.hasProblem("yields no sessions")

	store.Add("s", r.now, user("a"))
	store.Exec(`PRAGMA user_version = 24`)
	r.scanIdle("s 1: a")
	r.hasProblem("schema 24 is newer")

	store.Exec(`ALTER TABLE transcript_events RENAME TO events`)
	r.scan()
	r.hasProblem("has no transcript_events.session_id")
}

func TestAFolderThatAStoreHasReplaced(t *testing.T) {
	r := newRig(t)
	r.write("agents/main/sessions/sessions.json", "{}")
	r.options.Paths = []string{r.path("agents/main/sessions")}
	r.restart()
	hosttest.NewStore(t, r.path("agents/main"))
	r.scan()
	r.hasProblem("now keeps its sessions here")
}
