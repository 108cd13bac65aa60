//go:build linux || darwin

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTry(t *testing.T) {
	file := filepath.Join(t.TempDir(), "chat.json")
	key := "ghp_" + strings.Repeat("aB3dE6gH9", 4)
	session := "\uFEFF" + `{"sessionId": "s\u001b", "sessionKey": "agent:main:telegram:direct:42", "entries": [` +
		`{"role": "user", "text": "use ` + key + `"}, {"role": "assistant", "kind": "thinking", "text": "hm"}]}` + "\r\n"
	if err := os.WriteFile(file, []byte(session), 0o600); err != nil {
		t.Fatal(err)
	}
	const printTranscript = `cat "$(sed 's/.*"transcriptPath":"\([^"]*\)".*/\1/')"`

	for _, c := range []struct {
		words, script string
		code          int
		says, lacks   string
	}{
		{file, "cat", 0, `"laneId":"telegram:direct:42","effectKind":"try"`, "\x1b"},
		{file, "cat", 0, `"fromSeq":1,"toSeq":2`, "use "},
		{file, printTranscript, 0, `"text":"use `, key},
		{file, printTranscript, 0, "was processed", "thinking"},
		{file + " --view full --keep-secrets", printTranscript + " | tr -d '\\n'", 0, key + `"}{"seq":2`, "would write"},
		{file, `echo "token=$POSTLUDE_TOKEN."; touch "$POSTLUDE_STATE_DIR/x"`, 0, "token=.", "\x1b"},
		{file, `echo '{"writes": [{"store": {"namespace": "n"}, "op": "add", "key": "k", "value": 1}]}' >"$POSTLUDE_RESULT"`, 0, `"op":"add"`, "not processed"},
		{file, "echo broken >&2; exit 1", exitFailed, `was not processed: "broken"`, "\x1b"},
		{file, "exit 75", exitFailed, "deferred for 5s", "was processed"},
		{file, `echo nonsense >"$POSTLUDE_RESULT"`, exitFailed, "not a valid ack", "was processed"},
		{file + " --timeout 50ms", "sleep 60", exitFailed, "run limit", "was processed"},
		{"absent.jsonl", "cat", exitFailed, "absent.jsonl", "claimId"},
		{"try.go", "cat", exitFailed, "try.go: not a transcript", "claimId"},
	} {
		var stdout, stderr bytes.Buffer
		args := append(strings.Fields("try "+c.words), "--", "sh", "-c", c.script)
		code := run(t.Context(), args, process{&stdout, &stderr, func(name string) string { return map[string]string{"POSTLUDE_TOKEN": "mine"}[name] }})
		if said := stdout.String() + stderr.String(); code != c.code || !strings.Contains(said, c.says) || strings.Contains(said, c.lacks) {
			t.Errorf("%q: got %d with %q, want %d with %q and no %q", args, code, said, c.code, c.says, c.lacks)
		}
	}
}
