package sdk_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// awkwardSession returns a session, and its entries as they are to be read.
// Some seeds give one that outgrows what is stored packed.
func awkwardSession(seed int) (session api.Session, want []api.Entry) {
	text := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune("\"\\/\n\x00u")))).Example(seed)
	want = []api.Entry{
		{Seq: 1, Role: api.RoleUser, Text: text},
		{Seq: 2, Role: api.RoleAssistant, Text: strings.Repeat("\n", seed%4*api.MaxInlineBytes/2)},
		{
			Seq: 3, Role: api.RoleTool, Kind: api.KindToolResult, Text: text + `\`, Timestamp: math.MinInt64 + int64(seed),
			Tool: "t" + text, ToolCallID: "c" + text, Model: "m" + text, IsError: seed%2 == 0, Inherited: seed%3 == 0,
		},
		{Seq: 4, Role: api.RoleUser, Text: "cut \ufffd\ufffd", Extra: []byte(`{"Text":[1.0,{"role":null}]}`)},
		{Seq: 5, Role: api.RoleUser, Model: "\ufffd"},
	}
	session = api.Session{SessionHeader: api.SessionHeader{SessionID: fmt.Sprint(seed)}, Entries: append([]api.Entry(nil), want...)}
	session.Entries[3].Text, session.Entries[3].Extra = "cut \xf0\x9f", []byte("{\"Text\":\n[1.0, {\"role\": null}]}")
	session.Entries[4].Model = "\xff"
	return session, want
}

func TestASessionIsTheSamePackedAsInJSON(t *testing.T) {
	type reading struct {
		entries []api.Entry
		lines   string
	}
	r, readings := newRig(t), make(chan reading, 1)
	worker := startWork(t, r.plugin, sdk.WorkOptions{View: api.ViewFull}, func(ctx context.Context, job *sdk.Job) error {
		lines := got(job.OpenTranscript(ctx)).must(t)
		defer lines.Close()
		readings <- reading{gather(job.ReadTranscript(ctx)).must(t), string(got(io.ReadAll(lines)).must(t))}
		return nil
	})
	for seed := range 40 {
		session, want := awkwardSession(seed)
		ways := []func() (api.SessionEnded, error){
			func() (api.SessionEnded, error) { return r.Admin.EndSession(t.Context(), session) },
			func() (api.SessionEnded, error) {
				return r.Admin.StreamSession(t.Context(), session.SessionHeader, func(yield func(api.Entry, error) bool) {
					for i := 0; i < len(session.Entries) && yield(session.Entries[i], nil); i++ {
					}
				}, nil)
			},
		}
		first := seed / 4 % 2
		same(t, "a duplicate at first", got(ways[first]()).must(t).Duplicate, false)
		same(t, "a duplicate the other way", got(ways[1-first]()).must(t).Duplicate, true)

		read := next(t, readings)
		worker.expect(t, sdk.Processed)
		stored := got(r.Admin.SessionTranscript(t.Context(), session.SessionID, api.TranscriptQuery{})).must(t)
		same(t, "the lines", read.lines, string(got(io.ReadAll(stored)).must(t)))
		_ = stored.Close()
		if diff := cmp.Diff(want, read.entries); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}
