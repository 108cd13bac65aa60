//go:build linux || darwin

package integration

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// A client in any language sees this, with no SDK between.
func TestStateOverPlainHTTP(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	p := g.install("p")
	g.end("s", "text")
	expand := strings.NewReplacer(
		"KEYED", `"store":{"namespace":"n","maxEntries":1,"overflowPolicy":"reject-new","unknown":1}`,
		"BLOBS", `"store":{"namespace":"n","maxEntries":1,"maxBytesPerEntry":4,"maxBytesPerNamespace":4}`,
		"CLAIM", p.claim().ClaimID,
	).Replace

	for _, step := range []struct {
		path, body string
		status     int
		want       string // a pattern, in which * stands for any text
	}{
		{"state/keyed/lookup", `{KEYED,"key":"k"}`, 200, "{}\n"},
		{"state/keyed/register", "\ufeff{KEYED,\r\n\"key\":\"k\",\"value\":null,\"claimId\":\"CLAIM\"}\r\n", 200, "{}\n"},
		{"state/keyed/lookup", `{KEYED,"key":"k"}`, 200, `{"value":null}` + "\n"},
		{"state/keyed/registerIfAbsent", `{KEYED,"key":"k","value":1}`, 200, `{"value":false}` + "\n"},
		{"state/keyed/register", `{KEYED,"key":"other","value":1}`, 422, `*"PLUGIN_STATE_LIMIT_EXCEEDED"*"operation":"register"*`},
		{"state/keyed/consume", `{KEYED,"key":7}`, 400, `*"PLUGIN_STATE_INVALID_INPUT"*key must be a string*"operation":"consume"*`},
		{"state/keyed/count", `{"store":{"namespace":"n","maxEntries":"5"}}`, 400, `*store.maxEntries must be a whole number*"operation":"open"*`},
		{"state/keyed/count", `{`, 400, `*"PLUGIN_STATE_INVALID_INPUT"*not valid JSON*`},
		{"state/keyed/drop", `{KEYED}`, 404, `*no method*clear, compareAndApply*`},
		{"claims/CLAIM/ack", `{"kind":"processed","writes":[{KEYED,"op":"add","key":"k","value":2},{KEYED,"op":"register","key":"b","value":1}]}`, 422, `*writes[1]*`},
		{"claims/CLAIM/ack", `{"kind":"processed","writes":[{KEYED,"op":"add","key":"k","value":2}]}`, 200, `*processed*`},
		{"claims/CLAIM/ack", `{"kind":"processed","writes":[{KEYED,"op":"add","key":"k","value":2}]}`, 200, `*processed*`},
		{"state/keyed/lookup", `{KEYED,"key":"k"}`, 200, `{"value":2}` + "\n"},
		{"state/keyed/lookup", `{KEYED,"key":"k","claimId":"CLAIM"}`, 409, `*"STALE_CLAIM"*`},

		{"state/blob/register", "{BLOBS,\"key\":\"k\",\"metadata\":0}\r\na\nb\n", 200, "{}\n"},
		{"state/blob/register", "{BLOBS,\"key\":\"k\",\"metadata\":0}\n12345", 422, `*"PLUGIN_BLOB_LIMIT_EXCEEDED"*`},
		{"state/blob/register", `{BLOBS,"key":"k","metadata":0}`, 400, `*"PLUGIN_BLOB_INVALID_INPUT"*line feed*`},
		{"state/blob/lookup", `{BLOBS,"key":"k"}`, 200, `{"value":{"key":"k","metadata":0,"sizeBytes":4,*}}` + "\na\nb\n"},
		{"state/queue/claimNext", ``, 200, `{"value":null}` + "\n"},
		{"state/queue/wait", `{"options":{"waitMs":1}}`, 200, `{"value":"idle"}` + "\n"},

		{"batch/state", `{"calls":[
			{"kind":"keyed","method":"delete","body":{KEYED,"key":"k"}},
			{"kind":"blob","method":"register","body":{BLOBS,"key":"k","metadata":0}},
			{"kind":"keyed","method":"count","body":{KEYED}}]}`, 200, `{"results":[{"answer":{"value":true}},{"error":*cannot go in a batch*},{"answer":{"value":0}}]}*`},
	} {
		status, answer := g.request(p.token, http.MethodPost, "/v1/"+expand(step.path), strings.NewReader(expand(step.body)))
		pattern := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(step.want), `\*`, ".*") + "$")
		if status != step.status || !pattern.Match(answer) {
			t.Errorf("%s %s\ngot  %d %s\nwant %d %s", step.path, step.body, status, answer, step.status, step.want)
		}
	}
	if status, document := g.request("", http.MethodGet, "/openapi.json", nil); status != 200 || !strings.Contains(string(document), "keyStartInclusive") {
		t.Errorf("the OpenAPI document (%d) does not describe state", status)
	}
}
