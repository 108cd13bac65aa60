package source_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/klauspost/compress/zstd"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/gatewaytest"
	"github.com/postlude-dev/postlude/internal/source"
	"github.com/postlude-dev/postlude/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// folder makes a folder of files the working directory.
func folder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

// claudeLog is a session of replies of a kilobyte each, a second apart.
func claudeLog(id string, replies int) string {
	var log strings.Builder
	for i := range replies {
		fmt.Fprintf(&log, `{"type":"assistant","sessionId":%q,"uuid":"%d","timestamp":%q,"message":{"content":%q}}`+"\n",
			id, i, time.Unix(int64(1e9+i+1), 0).Format(time.RFC3339), strings.Repeat("x", 1000))
	}
	return log.String()
}

func run(t *testing.T, client *sdk.Client, opts source.Options, paths ...string) source.Report {
	t.Helper()
	report, err := source.Import(t.Context(), client, paths, opts)
	must(t, err)
	return *report
}

func stored(t *testing.T, gw *gatewaytest.Gateway, id string) api.SessionInfo {
	t.Helper()
	info, err := gw.Admin.Session(t.Context(), id)
	must(t, err)
	return info
}

func TestEveryFileIsAccountedFor(t *testing.T) {
	gw := gatewaytest.Start(t)
	folder(t, map[string]string{
		"in/a.jsonl":            claudeLog("a", 2) + "{\"cut\n" + `{"type":"hologram"}`,
		"in/a.jsonl.bak.1":      claudeLog("backup", 1),
		"in/cut.json":           `[{"role":"user","content":"hi"},{"ro`,
		"in/cut-session.json":   `{"messages":[{"role":"user","content":"hi"},{"ro`,
		"in/deep/set.json":      `[{"id":"b","messages":[{"role":"user","content":"1"}]},{"id":"c","messages":[{"role":"user","content":"2"}]}]`,
		"in/empty.jsonl":        "",
		"in/notes.txt":          "hello",
		"in/openclaw/old.jsonl": `{"type":"session","version":3,"id":"d"}` + "\n" + `{"type":"message","id":"1","message":{"role":"user","content":"hi"}}`,
		"in/silent.jsonl":       `{"type":"permission-mode","sessionId":"silent"}`,
		"named.txt":             "hello",
	})
	must(t, os.Symlink("..", "in/deep/loop"))
	must(t, os.Symlink("a.jsonl", "in/link.jsonl"))
	must(t, os.Symlink("nowhere", "in/lost.jsonl"))
	must(t, os.Symlink("self", "in/self"))
	must(t, syscall.Mkfifo("in/pipe.jsonl", 0o600))

	var last source.Progress
	report := run(t, gw.Admin, source.Options{Progress: func(p source.Progress) {
		if p.BytesDone < last.BytesDone || p.BytesDone > p.BytesTotal {
			t.Errorf("progress went from %+v to %+v", last, p)
		}
		last = p
	}}, "in", "in/a.jsonl", "named.txt", "missing")
	equal(t, "report", report, source.Report{
		Files: 4, New: 4, UnknownLane: 1, SessionIDs: []string{"a", "b", "c", "d"}, DamagedLines: 1, UnknownRecords: 1,
		Skipped: []source.Omission{
			{"in/a.jsonl.bak.1", "not a session: a backup"},
			{"in/empty.jsonl", "empty"},
			{"in/notes.txt", "not a transcript in any known format"},
			{"in/pipe.jsonl", "not a regular file"},
			{"in/self", "too many levels of symbolic links"},
			{"in/silent.jsonl", "the session has no entries"},
		},
		Refused: []source.Omission{
			{"in/cut-session.json", "the JSON is damaged at byte 48: unexpected EOF"},
			{"in/cut.json", "the JSON is damaged at byte 36: unexpected EOF"},
			{"in/lost.jsonl", "no such file or directory"},
			{"missing", "no such file or directory"},
			{"named.txt", "not a transcript in any known format"},
		},
	})
	equal(t, "progress", last, source.Progress{BytesDone: last.BytesTotal, BytesTotal: last.BytesTotal, FilesDone: 6, FilesTotal: 6})
	equal(t, "lane", stored(t, gw, "d").LaneID, "(unknown)")
}

func TestASessionsFilesGoOldestFirst(t *testing.T) {
	gw := gatewaytest.Start(t)
	folder(t, map[string]string{
		"1.jsonl": claudeLog("s", 500), "2.jsonl": claudeLog("s", 3),
		"s.jsonl.deleted.2026-02-01T00-00-00Z": claudeLog("s", 2), "s.jsonl.reset.2026-01-01T00-00-00Z": claudeLog("s", 1),
	})
	must(t, os.Chtimes("2.jsonl", time.Time{}, time.Unix(1e9, 0)))
	ids := []string{"s"}
	equal(t, "first", run(t, gw.Admin, source.Options{}, "."), source.Report{Files: 4, New: 1, Revised: 3, SessionIDs: ids})
	equal(t, "again", run(t, gw.Admin, source.Options{}, "."), source.Report{Files: 4, Duplicate: 4, SessionIDs: ids})
	info := stored(t, gw, "s")
	equal(t, "stored", []any{info.Entries, info.Outcome, info.EndedAt}, []any{500, api.OutcomeCompleted, int64(1e12 + 500_000)})
}

func TestOptions(t *testing.T) {
	gw := gatewaytest.Start(t)
	gw.Install(`{id: "p", sessionConsumers: [{effectKind: "e", consumeLanes: ["*"], consumeScopes: ["pii"]}]}`)
	folder(t, map[string]string{"quiet/small": claudeLog("small", 1), "quiet/large": claudeLog("large", 500), "loud": claudeLog("loud", 1)})
	opts := source.Options{Lane: new("slack:group:7"), Scopes: []string{"pii"}}
	run(t, gw.Admin, opts, "loud")
	opts.StoreOnly = true
	run(t, gw.Admin, opts, "quiet")
	for id, claims := range map[string]int{"small": 0, "large": 0, "loud": 1} {
		info := stored(t, gw, id)
		equal(t, id, []any{info.LaneID, info.Scopes, len(info.Claims)}, []any{"slack:group:7", []string{"pii"}, claims})
	}
}

func TestWhatTheGatewayWillNotTake(t *testing.T) {
	gw := gatewaytest.Start(t)
	long := strings.Repeat("i", api.MaxIDBytes+1)
	folder(t, map[string]string{
		"small": claudeLog("small", 1), "large": claudeLog("large", 3000), "fine": claudeLog("fine", 1),
		"bad-small": claudeLog(long, 1), "bad-large": claudeLog(long, 3000),
	})
	for _, id := range run(t, gw.Admin, source.Options{}, "small", "large").SessionIDs {
		_, err := gw.Admin.PurgeSession(t.Context(), id)
		must(t, err)
	}
	report := run(t, gw.Admin, source.Options{}, ".")
	equal(t, "sent", report.SessionIDs, []string{"fine"})
	equal(t, "skipped", report.Skipped, []source.Omission{
		{"large", `session "large" was purged, and stays out`}, {"small", `session "small" was purged, and stays out`},
	})
	var refused []string
	for _, r := range report.Refused {
		refused = append(refused, r.Path+": "+r.Reason[:len("the gateway refused")])
	}
	equal(t, "refused", refused, []string{"bad-large: the gateway refused", "bad-small: the gateway refused"})
}

func TestABrokenStreamIsSentAgain(t *testing.T) {
	gw := gatewaytest.Start(t)
	target, err := url.Parse(gw.URL)
	must(t, err)
	var requests atomic.Int32
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= 2 {
			_, _ = io.CopyN(io.Discard, r.Body, 1000)
			panic(http.ErrAbortHandler)
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer flaky.Close()
	folder(t, map[string]string{"a.jsonl": claudeLog("a", 3000)})
	client, err := sdk.New(flaky.URL, gw.AdminToken)
	must(t, err)
	equal(t, "report", run(t, client, source.Options{}, "."), source.Report{Files: 1, New: 1, SessionIDs: []string{"a"}})
	equal(t, "entries", stored(t, gw, "a").Entries, 3000)
}

func TestAnArchiveThatBreaksOffStoresNothing(t *testing.T) {
	gw := gatewaytest.Start(t)
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	packed := encoder.EncodeAll([]byte(claudeLog("a", 3000)), nil)
	folder(t, map[string]string{"a.jsonl.zst": string(packed[:len(packed)-20])})
	equal(t, "report", run(t, gw.Admin, source.Options{}, "."), source.Report{
		Refused: []source.Omission{{"a.jsonl.zst", "decompressing zstd: unexpected EOF"}},
	})
	_, err = gw.Admin.Session(t.Context(), "a")
	equal(t, "code", api.CodeOf(err), api.CodeNotFound)
}

func TestStoppingEarly(t *testing.T) {
	gw := gatewaytest.Start(t)
	folder(t, map[string]string{"small": claudeLog("small", 1), "large": claudeLog("large", 3000)})
	for _, path := range []string{"small", "large"} {
		_, err := source.Import(t.Context(), gw.Admin.WithToken("wrong"), []string{path}, source.Options{})
		equal(t, path, api.CodeOf(err), api.CodeUnauthenticated)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := source.Import(ctx, gw.Admin, []string{"."}, source.Options{Progress: func(source.Progress) { cancel() }})
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
}

func TestExamples(t *testing.T) {
	report := run(t, gatewaytest.Start(t).Admin, source.Options{}, "../../examples/sessions")
	report.SessionIDs = nil
	equal(t, "report", report, source.Report{Files: 5, New: 5, Skipped: []source.Omission{
		{"../../examples/sessions/openclaw/agents/main/sessions/sessions.json", "not a session: a session index"},
	}})
}

func TestSamples(t *testing.T) {
	const samples = "../../../shared/samples"
	if _, err := os.Stat(samples); err != nil {
		t.Skip("no samples beside the repository")
	}
	gw := gatewaytest.Start(t)
	first, again := run(t, gw.Admin, source.Options{}, samples), run(t, gw.Admin, source.Options{}, samples)
	equal(t, "refused", first.Refused, nil)
	equal(t, "files, new, ids, unknown lane", []int{first.Files, first.New, len(first.SessionIDs), first.UnknownLane}, []int{29, 530, 530, 4})
	equal(t, "duplicates", again.Duplicate, 530)
}
