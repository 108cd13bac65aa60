package sdk_test

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

// said yields count entries of 1 KiB, and then last if that is not nil.
func said(count int, last error) iter.Seq2[api.Entry, error] {
	return func(yield func(api.Entry, error) bool) {
		for range count {
			if !yield(api.Entry{Role: api.RoleUser, Text: strings.Repeat("x", 1024)}, nil) {
				return
			}
		}
		if last != nil {
			yield(api.Entry{}, last)
		}
	}
}

func TestAwkwardIDsAndPages(t *testing.T) {
	r := newRig(t)
	ids := []string{".", "..", "a/b", "a%2Fb", "a b+c", "?x=1#y", "*>", "会話", "a/../b", "transcript"}
	r.end(ids...)
	for _, id := range ids {
		same(t, "id", got(r.Admin.Session(t.Context(), id)).must(t).SessionID, id)
		same(t, "entries", len(gather(r.Admin.SessionEntries(t.Context(), id, api.TranscriptQuery{})).must(t)), 1)
	}
	elsewhere := chat("elsewhere", "hello")
	elsewhere.LaneID = new("a&b=c")
	got(r.Admin.EndSession(t.Context(), elsewhere)).must(t)

	for lane, want := range map[*string]int{nil: len(ids) + 1, new(""): len(ids), elsewhere.LaneID: 1} {
		query := api.SessionQuery{SessionFilter: api.SessionFilter{LaneID: lane, Since: 1_000_000_000_000}, Page: api.Page{Limit: 3}}
		same(t, "sessions", len(gather(r.Admin.Sessions(t.Context(), query)).must(t)), want)
	}
}

func TestEndSessionsKeepsOrderAndFailsOneByOne(t *testing.T) {
	r := newRig(t)
	unwritable := chat("unwritable", "hello")
	unwritable.Entries[0].Extra = jsontext.Value(`{`)
	sessions := []api.Session{chat("a", "1"), chat("", "1"), unwritable, chat("a", "1", strings.Repeat("x", 3<<20)), chat("a", "cut \xf0\x9f")}
	for i := range api.MaxBatch {
		sessions = append(sessions, chat(fmt.Sprint(i), "hello"))
	}
	results := got(r.Admin.EndSessions(t.Context(), sessions)).must(t)
	same(t, "results", len(results), len(sessions))
	for i, revision := range []int{1, 0, 0, 2, 3, 1} {
		same(t, fmt.Sprint("revision ", i), results[i].Answer.Revision, revision)
		same(t, fmt.Sprint("refusal ", i), results[i].Error != nil, revision == 0)
	}
	_ = got(r.plugin.EndSessions(t.Context(), sessions[:1])).mustFail(t, api.CodeForbidden)
}

func TestLinesHaveNoCap(t *testing.T) {
	r := newRig(t)
	text := strings.Repeat("long ", api.MaxBodyBytes/4)
	got(r.Admin.EndSession(t.Context(), chat("s", text))).must(t)
	same(t, "length", len(gather(r.Admin.SessionEntries(t.Context(), "s", api.TranscriptQuery{})).must(t)[0].Text), len(text))
}

func TestACutTranscriptIsAnError(t *testing.T) {
	client := newRig(t).through("", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, `{"role": "user", "text": "whole"}`+"\n")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	entries := gather(client.SessionEntries(t.Context(), "s", api.TranscriptQuery{}))
	_ = entries.mustFail(t, api.CodeUnavailable)
	same(t, "entries", len(entries.value), 1)
}

func TestAStreamWaitsForAGatewayThatWillTakeIt(t *testing.T) {
	r := newRig(t)
	starting := r.through("", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	client := clientOf(t, starting.URL()+","+r.URL, r.AdminToken)
	got(client.StreamSession(t.Context(), chat("s").SessionHeader, said(3, nil), nil)).must(t)
}

func TestStreamSession(t *testing.T) {
	r := newRig(t)
	header := api.SessionHeader{SessionID: "s", Outcome: api.OutcomeUnknown, EndedAt: 7}

	damaged := errors.New("the file is damaged")
	same(t, "error", got(r.Admin.StreamSession(t.Context(), header, said(500, damaged), nil)).err, damaged)
	_ = got(r.Admin.Session(t.Context(), "s")).mustFail(t, api.CodeNotFound)
	_ = got(r.plugin.StreamSession(t.Context(), header, said(50_000, nil), nil)).mustFail(t, api.CodeForbidden)

	trailer := func() api.SessionHeader { return api.SessionHeader{Outcome: api.OutcomeAborted} }
	got(r.Admin.StreamSession(t.Context(), header, said(500, nil), trailer)).must(t)
	info := got(r.Admin.Session(t.Context(), "s")).must(t)
	same(t, "entries", info.Entries, 500)
	same(t, "outcome", info.Outcome, api.OutcomeAborted)
	same(t, "endedAt", info.EndedAt, 7)
}
