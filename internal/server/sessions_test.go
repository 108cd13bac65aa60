package server_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

func TestRevisionsCoverAndStoreOnlyWhatIsNew(t *testing.T) {
	r := start(t, "")
	long := strings.Repeat("a", 200_000)
	for _, step := range []struct {
		members   string
		texts     []string
		revision  int
		duplicate bool
	}{
		{"", []string{long, "b"}, 1, false},
		{"", []string{long, "b"}, 1, true},
		{"", []string{long}, 1, true},
		{`"laneId": "other",`, []string{long, "b", "c"}, 2, false},
		{"", []string{long, "x"}, 3, false},
		{"", []string{long, "b", "c"}, 3, true},
		{`"continues": {"revision": 3, "seq": 2},`, []string{"y"}, 4, false},
	} {
		equal(t, r.end("s", step.members, step.texts...), api.SessionEnded{SessionID: "s", Revision: step.revision, Duplicate: step.duplicate})
	}
	r.admin.refused("POST /v1/sessions", session("s", `"continues": {"revision": 9, "seq": 1},`, "z"), api.CodeConflict, "whole session")
	info := r.show("s")
	equal(t, []any{info.LaneID, info.Pinned, info.Bytes < 201_000}, []any{"", true, true})

	for i, want := range [][]string{{long, "b"}, {"c"}, {"x"}, {"y"}} {
		c := r.worker.one(`{"limit": 10}`)
		equal(t, []int{c.Revision, c.ToSeq - c.FromSeq + 1, c.AttemptCount}, []int{i + 1, len(want), 1})
		equal(t, r.worker.texts(c.Transcript), want)
		equal(t, len(r.worker.texts(c.Transcript+"?fromSeq=1")), c.ToSeq)
		r.worker.ack(c, processed)
		r.worker.refused("GET "+c.Transcript, "", api.CodeStaleClaim, "")
	}
	equal(t, r.admin.texts("/v1/sessions/s/transcript"), []string{long, "x", "y"})
	equal(t, call[api.Pins](r.admin, "POST /v1/pins", `{"sessionIds": ["s", "t"]}`), api.Pins{Unknown: []string{"t"}})
}

func TestViewsAndExtraMembers(t *testing.T) {
	r := start(t, "")
	body := "\ufeff" + `{"entries": [
		{"role": "system", "text": "rules"}, {"role": "user", "text": "hi \ud83d", "usage": {
			"tokens": 12345678901234567890, "a": null}},
		{"role": "assistant", "kind": "thinking", "text": "hm"}, {"role": "tool"}, {"role": "assistant", "text": "hello"}
	], "sessionId": "s", "sessionKey": "agent:A:telegram:direct:42", "outcome": "aborted"}`
	r.admin.text("POST /v1/sessions", body)
	reordered := strings.Replace(body, `"tokens": 12345678901234567890, "a": null`, `"a": null, "tokens": 12345678901234567890`, 1)
	equal(t, call[api.SessionEnded](r.admin, "POST /v1/sessions", reordered).Duplicate, true)

	c := r.worker.one(`{"inline": "conversation", "leaseOwner": "me", "laneId": "telegram:dm:42"}`)
	equal(t, []string{c.LaneID, c.AgentID, string(c.Outcome), c.LeaseOwner}, []string{"telegram:direct:42", "a", "aborted", "me"})
	equal(t, string(c.Entries), `[{"seq":2,"role":"user","text":"hi �","usage":{"tokens":12345678901234567890,"a":null}},{"seq":5,"role":"assistant","text":"hello"}]`)
	equal(t, r.worker.texts(c.Transcript+"?view=conversation"), []string{"hi �", "hello"})
	equal(t, len(r.worker.texts(c.Transcript)), 5)
}

func TestLanesAndScopesAreCheckedAgain(t *testing.T) {
	r := start(t, "")
	r.install("main", `{effectKind: "k"}`)
	r.end("s", `"laneId": "x:dm:1",`, "a")
	equal(t, strings.Contains(r.show("s").Skipped[0].Reason, "consumeLanes"), true)

	c := r.worker.one("")
	r.end("s", `"scopes": ["private"],`, "a")
	r.worker.refused("GET "+c.Transcript, "", api.CodeForbidden, "private")
	r.worker.ack(c, `{"kind": "deferred"}`)
	equal(t, r.worker.claim(""), nil)
	equal(t, r.counts().Withheld, 1)
	r.install("p", consumer("k", `consumeScopes: ["private"]`))
	equal(t, r.worker.one("").WorkID, c.WorkID)
}

func TestOddIDsNeitherCollideNorFail(t *testing.T) {
	r := start(t, "")
	ids := []string{".", "..", "/", "//", "a//b", "a/b", "a/", "%", "%2F", " ", "a b", "*", ">", "a.b", "\x00", "?#", "日本語", "שלום", strings.Repeat("x", api.MaxIDBytes)}
	for _, id := range ids {
		r.end(id, fmt.Sprintf(`"laneId": "%s",`, strings.ReplaceAll(id, "\x00", `\u0000`)), id)
	}
	for _, id := range ids {
		escaped := strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
		equal(t, r.show(escaped).SessionID, id)
		equal(t, r.admin.texts("/v1/sessions/"+escaped+"/transcript"), []string{id})
		equal(t, r.worker.one("").LaneID, id)
	}
	for _, unclean := range []string{"a//b", "x/../a%2Fb", "..", ""} {
		r.admin.refused("DELETE /v1/sessions/"+unclean, "", api.CodeNotFound, "percent-encoded")
	}
	var listed int
	for page := (api.SessionList{Next: "99"}); page.Next != ""; listed += len(page.Sessions) {
		page = call[api.SessionList](r.admin, "GET /v1/sessions?limit=7&after="+page.Next, "")
	}
	equal(t, listed, len(ids))
}

func TestBadRequestsNameTheCause(t *testing.T) {
	r := start(t, "")
	const end = "POST /v1/sessions"
	for body, mention := range map[string]string{
		"":                                       "JSON",
		"[]":                                     "an object",
		`{"sessionId": "s", "entries": [{"role"`: "JSON",
		`{"sessionId": "s"}`:                     "entries",
		`{"sessionId": "s", "entries": [3]}`:     "entries.0",
		`{"sessionId": "s", "entries": [{"role": "bot", "text": ""}]}`:              "bot",
		`{"sessionId": "s", "entries": [{"role": "user", "content": "a"}]}`:         "text",
		`{"sessionId": "s", "entries": [{"seq": 2, "role": "user", "text": ""}]}`:   "seq",
		`{"continues": {"revision": 1, "seq": 1}, "entries": [], "sessionId": "s"}`: "sessionId must come before",
		`{"sessionId": "s", "entries": [{"x": ` + strings.Repeat("[", 20_000):       "depth",
		session("", "", "a"):                    "sessionId",
		session("s", ""):                        "at least one",
		session("s", "", "a") + "{}":            "JSON",
		session("s", `"scope": [],`, "a"):       "scope",
		session("s", `"outcome": "fine",`, "a"): "outcome",
	} {
		r.admin.refused(end, body, api.CodeInvalidInput, mention)
	}
	r.admin.refused(end, session(strings.Repeat("x", api.MaxIDBytes+1), "", "a"), api.CodeTooLarge, "sessionId")
	r.admin.refused(end, session("s", `"scope": [],`, strings.Repeat("x", 16<<20)), api.CodeInvalidInput, "scope")
	r.admin.refused("POST /v1/pins", strings.Repeat(" ", api.MaxBodyBytes+1), api.CodeTooLarge, "16 MiB")
	r.admin.refused("POST /v1/batch/sessions", `{"calls": [`+strings.Repeat("{},", api.MaxBatch)+`{}]}`, api.CodeTooLarge, "calls")
	r.admin.refused("GET /v1/sessions?limit=many", "", api.CodeInvalidInput, "limit")
	r.admin.refused("GET /v1/sessions/s/transcript?view=all", "", api.CodeInvalidInput, "view")
	r.admin.refused("GET /v1/dlq?after=!", "", api.CodeInvalidInput, "cursor")
	r.admin.refused("POST /v1/dlq/redrive", "{}", api.CodeInvalidInput, "consumerId")
	r.admin.refused("PATCH /v1/config", `{"claims": {"leaseMs": 0}}`, api.CodeInvalidInput, "leaseMs")
	r.admin.refused("PUT /v1/status", "", api.CodeWrongMethod, "GET")
	r.worker.refused("POST /v1/claims", `{"leaseMs": -1}`, api.CodeInvalidInput, "leaseMs")
	r.worker.refused("POST /v1/claims", `{"effectKind": "typo"}`, api.CodeInvalidInput, "p:k")
	r.worker.refused("POST /v1/claims/x/ack", `{"kind": "done"}`, api.CodeInvalidInput, "done")
	equal(t, call[api.Status](r.admin, "GET /v1/status", "").Sessions, 0)

	results := call[api.BatchResults[api.SessionEnded]](r.admin, "POST /v1/batch/sessions", `{"calls": [{}, `+session("s", "", "a")+`]}`).Results
	equal(t, []any{results[0].Error.Code, results[1].Answer.Revision}, []any{api.CodeInvalidInput, 1})
}

func TestEverySpellingOfATextIsStoredTheSame(t *testing.T) {
	r := start(t, "")
	for want, spellings := range map[string][]string{
		`"é/\n"`:      {`"é/\n"`, `"\u00e9/\n"`, `"é\/\n"`, `"é/\u000a"`},
		"\"a\ufffd\"": {"\"a\xff\"", `"a\ud83d"`, `"a\ufffd"`},
		`""`:          {`""`, `null`},
	} {
		for i, spelling := range spellings {
			body := `{"sessionId": "%x", "entries": [{"text": %s, "role": "user"}]}`
			r.admin.text("POST /v1/sessions", fmt.Sprintf(body, spelling, spelling))
			stored := r.admin.text(fmt.Sprintf("GET /v1/sessions/%x/transcript", spelling), "")
			equal(t, string(stored), `{"seq":1,"role":"user","text":`+want+"}\n")
			again := fmt.Sprintf(body, spelling, spellings[(i+1)%len(spellings)])
			equal(t, call[api.SessionEnded](r.admin, "POST /v1/sessions", again).Duplicate, true)
		}
	}
	r.admin.refused("POST /v1/sessions", `{"sessionId": "s", "entries": [{"role": "user", "text": 3}]}`, api.CodeInvalidInput, "entries.0.text must be a string")
}

// endBatch sends a batch of sessions in another form than JSON.
func (r *rig) endBatch(contentType, body string) (status int, answer api.BatchResults[api.SessionEnded]) {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.URL+"/v1/batch/sessions", strings.NewReader(body))
	check(r.t, err)
	request.Close, request.Header = true, http.Header{"Authorization": {"Bearer " + r.AdminToken}, "Content-Type": {contentType}}
	response, err := http.DefaultTransport.RoundTrip(request)
	check(r.t, err)
	defer response.Body.Close()
	check(r.t, json.UnmarshalRead(response.Body, &answer))
	return response.StatusCode, answer
}

func TestAMalformedPackedSessionFailsAlone(t *testing.T) {
	r := start(t, "")
	frame := func(parts ...string) string {
		whole := strings.Join(parts, "")
		return string(rune(len(whole))) + whole
	}
	header, entry := frame(`{"sessionId": "s"}`), frame(string(pack.Encode(&api.Entry{Role: api.RoleUser, Text: "a"})))
	malformed := []string{frame(), frame(header), frame(entry), frame(header, frame()), frame(header, entry[:3]), frame(header, frame("\x7fa")), frame(frame(`{"entries": []}`), entry)}
	_, answer := r.endBatch(api.Packed, frame(header, entry)+strings.Join(malformed, ""))
	equal(t, []any{len(answer.Results), answer.Results[0].Answer}, []any{1 + len(malformed), api.SessionEnded{SessionID: "s", Revision: 1}})
	for _, result := range answer.Results[1:] {
		equal(t, result.Error.Code, api.CodeInvalidInput)
	}
	status, _ := r.endBatch(api.Packed, frame(header, entry)[:9])
	equal(t, status, http.StatusBadRequest)
}

func TestABatchMayComeAsLines(t *testing.T) {
	r := start(t, "")
	_, answer := r.endBatch(api.JSONLines, "\ufeff"+session("a", "", "a")+"\r\n\r\n{broken\n"+session("", "", "a")+"\n"+session("b", "", "b"))
	equal(t, len(answer.Results), 4)
	first, broken, nameless, last := answer.Results[0], answer.Results[1], answer.Results[2], answer.Results[3]
	equal(t, []any{first.Answer, broken.Error.Code, nameless.Error.Code, last.Answer}, []any{
		api.SessionEnded{SessionID: "a", Revision: 1}, api.CodeInvalidInput, api.CodeInvalidInput, api.SessionEnded{SessionID: "b", Revision: 1},
	})
}
