package watch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postlude-dev/postlude/internal/footprint"
	"github.com/postlude-dev/postlude/internal/hosttest"
	"github.com/postlude-dev/postlude/internal/spool"
)

func (r *rig) hook(event string, args ...any) {
	r.t.Helper()
	notice, err := spool.Parse(strings.NewReader(fmt.Sprintf(event, args...)))
	must(r.t, err)
	must(r.t, r.options.Spool.Add(notice))
}

func (r *rig) waitingNotices() int {
	names, err := r.options.Spool.Names()
	must(r.t, err)
	return len(names)
}

func TestAHookEndsASessionAtOnce(t *testing.T) {
	const thread = "019e561a-bb64-7560-9dce-f0d80bd886ac"
	r := newRig(t)
	r.say("s", "a")
	r.say("other", "still here")
	r.write("s/subagents/agent-1.jsonl", hosttest.Claude{ID: "s", Agent: "1"}.Said("errand"))
	r.write("2026/rollout-2026-05-23T18-30-53-"+thread+".jsonl", `{"type":"session_meta","payload":{"id":"`+thread+`"}}
		{"type":"event_msg","payload":{"type":"user_message","message":"b"}}`)
	outside := filepath.Join(t.TempDir(), "c.jsonl")
	hosttest.Append(t, outside, hosttest.Claude{ID: "outside"}.Said("c"), r.now)

	r.hook(`{"session_id": "s", "transcript_path": %q}`, r.path("s.jsonl"))
	r.hook("\ufeff"+`{"session_id": "s", "transcript_path": "s.jsonl", "cwd": %q}`+"\r\n", r.root)
	r.hook(`{"session_id": %q, "transcript_path": null}`, thread)
	r.hook(`{"session_id": "outside", "transcript_path": %q}`, outside)
	r.scan("s 1: a", thread+" 1: b", "outside 1: c")
	equal(t, "the subagent's parent", r.stored("s:agent-1").ParentID, "s")
	equal(t, "notices", r.waitingNotices(), 0)
	r.scanIdle("other 1: still here")
}

func TestAHookWhoseTranscriptIsMissing(t *testing.T) {
	r := newRig(t)
	r.hook(`{"transcript_path": %q}`, r.path("late.jsonl"))
	r.hook(`{"transcript_path": %q}`, r.path("never.jsonl"))
	r.scan()
	r.say("late", "a")
	r.scan("late 1: a")
	r.wait(time.Hour)
	r.scan()
	r.scan()
	equal(t, "notices, missing", []int{r.waitingNotices(), r.sources()[1].Missing}, []int{0, 1})
}

func TestANoticeThatAnotherWatcherTookIsNotMissing(t *testing.T) {
	r := newRig(t)
	r.hook(`{"transcript_path": %q}`, r.path("s.jsonl"))
	r.say("s", "a")
	// A link to nothing is listed, and then not found.
	must(t, os.Symlink("gone", filepath.Join(string(r.options.Spool), "taken.json")))
	r.scan("s 1: a")
	r.wait(time.Hour)
	r.scan()
	equal(t, "notices", r.waitingNotices(), 0)
	for _, source := range r.sources() {
		equal(t, "missing from "+source.Path, source.Missing, 0)
	}
}

func TestAPluginsOwnSessionsStayOut(t *testing.T) {
	r := newRig(t)
	r.scan()
	const plugin = "/srv/plugin"
	recorder := footprint.NewRecorder(plugin)
	must(t, recorder.Begin("/srv/state", time.Minute))
	during := time.Now()
	must(t, recorder.End())
	must(t, recorder.Close())
	must(t, footprint.NoteSession("hooked"))
	for _, session := range []hosttest.Claude{
		{ID: "in-folder", Dir: plugin, At: during},
		{ID: "in-temp", Dir: "/tmp/x", At: during, Headless: true},
		{ID: "hooked", Dir: "/anywhere"},
		{ID: "hooked", Agent: "1"},
		{ID: "author-before", Dir: plugin, At: during.Add(-time.Minute)},
		{ID: "author-after", Dir: plugin, At: during.Add(time.Hour)},
		{ID: "person", Dir: "/tmp/x", At: during},
		{ID: "script", Dir: "/srv/shop", At: during, Headless: true},
	} {
		r.write(session.ID+session.Agent+".jsonl", session.Said("hi"))
	}
	r.scanIdle("author-before 1: hi", "author-after 1: hi", "person 1: hi", "script 1: hi")
	equal(t, "stored", r.sessions(), 4)
}
