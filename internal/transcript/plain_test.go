package transcript

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

var openAIMessages = []string{
	`{"role":"developer","content":"Rules"}`,
	`{"role":"user","content":[{"type":"text","text":"Look"},{"type":"image_url","image_url":{"url":"data:"}}]}`,
	`{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"see","arguments":"{}"}}]}`,
	`{"role":"tool","tool_call_id":"c","content":"a cat"}`,
	`{"role":7,"content":"damaged"}`,
	`{"role":"narrator","content":"unknown"}`,
	`{"role":"Assistant","content":"A cat."}`,
}

func TestMessagesInAnyLayout(t *testing.T) {
	list := strings.Join(openAIMessages, ",")
	ids := set{}
	for name, text := range map[string]string{
		"array":           "[" + list + "]",
		"array in lines":  "[\n" + strings.Join(openAIMessages, ",\n") + "\n]\n",
		"lines":           strings.Join(openAIMessages, "\n"),
		"object":          `{"model":"m","messages":[` + list + `]}`,
		"object in lines": "{\"messages\":[\n" + strings.Join(openAIMessages, ",\n") + "\n]}",
		"array of one":    `[{"messages":[` + list + `]}]`,
	} {
		s, stats := readOne(t, write(t, "chat.json", text))
		equal(t, name, script(s), []string{
			"system/injected: Rules", "user: Look\n[image]", "assistant/toolCall(see): {}", "tool/toolResult(see): a cat", "assistant: A cat.",
		})
		equal(t, name, stats, Stats{Damaged: 1, Unknown: 1})
		ids[s.SessionID] = true
	}
	// Gateways have stored sessions under this id, so the hash must not change.
	equal(t, "ids", ids, set{"chat-b193f203941df45b": true})
}

func TestFilesOfOneNameDoNotCollide(t *testing.T) {
	const opening = `[{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":`
	first, _ := readOne(t, write(t, "chat.json", opening+`"c"}]`))
	second, _ := readOne(t, write(t, "chat.json", opening+`"d"}]`))
	if first.SessionID == second.SessionID {
		t.Errorf("both are %q", first.SessionID)
	}
}

func TestAnthropicWithMembersAfterTheMessages(t *testing.T) {
	s, _ := readOne(t, write(t, "a.json", `{"messages":[
		{"role":"assistant","content":[{"type":"redacted_thinking"},{"type":"tool_use","id":"t","name":"add","input":{"a":1}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"2"},{"type":"text","text":"Thanks"}]}
	],"system":[{"type":"text","text":"Rules"}],"id":"mine","outcome":"success"}`))
	equal(t, "entries", script(s), []string{
		"system/injected: Rules", `assistant/toolCall(add): {"a":1}`, "tool/toolResult(add): 2", "user: Thanks",
	})
	equal(t, "header", s.SessionHeader, api.SessionHeader{SessionID: "mine"})
}

func TestResponseItems(t *testing.T) {
	s, _ := readOne(t, write(t, "a.json", `[
		{"type":"message","role":"user","content":[{"type":"input_text","text":"<environment_context>x</environment_context>"}]},
		{"type":"function_call","call_id":"c","name":"add","arguments":"{}"},
		{"type":"function_call_output","call_id":"c","output":"2"}]`))
	equal(t, "entries", script(s), []string{
		"user/injected: <environment_context>x</environment_context>", "assistant/toolCall(add): {}", "tool/toolResult(add): 2",
	})
}

func TestShareGPT(t *testing.T) {
	sessions, stats := readAll(t, write(t, "set.json", `[
		{"conversations":[{"from":"human","value":"Add"},{"from":"function_call","value":"{\"name\":\"add\",\"arguments\":{\"a\": 1}}"},
			{"from":"observation","value":"2"},{"from":"gpt","value":"Two"}],"id":"x"},
		{"id":"x","conversations":[{"from":"human","value":"The same id"}]},
		null, {"id":"empty","conversations":[]},
		{"id":3,"conversations":[{"from":"human","value":"A row number"}]}]`))
	equal(t, "entries", script(sessions[0]), []string{"user: Add", `assistant/toolCall(add): {"a":1}`, "tool/toolResult(add): 2", "assistant: Two"})
	var ids []string
	for _, s := range sessions {
		ids = append(ids, regexp.MustCompile(`[0-9a-f]{16}$`).ReplaceAllString(s.SessionID, "hash"))
	}
	equal(t, "ids", ids, []string{"x", "x-hash", "set-hash"})
	equal(t, "stats", stats, Stats{Damaged: 1})
}

func TestOwnSessions(t *testing.T) {
	const entry = `{"seq":7,"role":"user","text":"hi","timestamp":5,"inherited":true,"mood":"calm"}`
	entries := []api.Entry{{Seq: 1, Role: api.RoleUser, Text: "hi", Timestamp: 5, Inherited: true, Extra: jsontext.Value(`{"mood":"calm"}`)}}
	sessions, stats := readAll(t, write(t, "export.jsonl", `{"sessionId":"cut","entries":[`+entry+`,
{"entries":[`+entry+`],"laneId":"a:b:c","scopes":["x"],"sessionId":"a","outcome":"aborted","endedAt":9}
{"sessionId":"bad lane","laneId":5,"entries":[`+entry+`]}
{"sessionId":"b","entries":[`+entry+`]}
`))
	equal(t, "sessions", sessions, []api.Session{
		{SessionHeader: api.SessionHeader{SessionID: "a", LaneID: new("a:b:c"), Scopes: []string{"x"}, Outcome: api.OutcomeAborted, EndedAt: 9}, Entries: entries},
		{SessionHeader: api.SessionHeader{SessionID: "b"}, Entries: entries},
	})
	equal(t, "stats", stats, Stats{Damaged: 2})

	s, _ := readOne(t, write(t, "entries.jsonl", entry+"\n"))
	equal(t, "bare entries", s.Entries, entries)
}

func TestListsTooLongToHold(t *testing.T) {
	text := strings.Repeat("x", maxHeldBytes/3)
	list := "[" + strings.Repeat(`{"role":"user","content":"`+text+`"},`, 3) + `{"role":"assistant","content":"end"}]`
	object := func(id string) string { return fmt.Sprintf(`{"messages" : %s,"system":"Rules","id":%q}`, list, id) }
	const short = `{"id":"b","messages":[{"role":"user","content":"hi"}]}`
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"bare":  {list, []string{"4 end"}},
		"array": {"[" + object("a") + "," + short + "," + object("c") + "]", []string{"5 end", "1 hi", "5 end"}},
		"lines": {compress(object("a") + "\r\n\n{\n" + short + "\n" + object("c")), []string{"5 end", "1 hi", "5 end"}},
	} {
		sessions, _ := readAll(t, write(t, "a.json", c.text))
		var got []string
		for _, s := range sessions {
			got = append(got, fmt.Sprint(len(s.Entries), " ", s.Entries[len(s.Entries)-1].Text))
		}
		equal(t, name, got, c.want)
	}
}

func TestDamagedDocument(t *testing.T) {
	sessions, _, err := tryRead(write(t, "a.json", `[{"id":"a","messages":[{"role":"user","content":"hi"}]},{"messages":[{"ro`))
	equal(t, "sessions before the damage", len(sessions), 1)
	equal(t, "error", fmt.Sprint(err), "the JSON is damaged at byte 73: unexpected EOF")

	_, _, err = tryRead(write(t, "a.json", `[{"role":"user","content":"a"}] [{"role":"user","content":"b"}]`))
	equal(t, "error", fmt.Sprint(err), "the file goes on after its array of messages, at byte 33: keep one session in it")
}
