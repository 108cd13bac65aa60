package transcript

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/postlude-dev/postlude/api"
)

func compress(text string) string {
	encoder, _ := zstd.NewWriter(nil)
	return string(encoder.EncodeAll([]byte(text), nil))
}

func TestHowAFileWasSavedDoesNotMatter(t *testing.T) {
	for _, clean := range []string{claudeLog, codexLog, openClawLog, "[\n" + strings.Join(openAIMessages, ",\n") + "]"} {
		want, wantStats := readOne(t, write(t, "a.jsonl", clean))
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for name, text := range map[string]string{
			"a.JSONL":     "\ufeff" + clean,
			"a.json":      strings.ReplaceAll(clean, "\n", "\r\n"),
			"a.ndjson":    "\n" + strings.ReplaceAll(clean, "\n", " \n\t\n "),
			"a":           strings.TrimSpace(clean),
			"a.jsonl.zst": compress(clean[:100]) + compress(clean[100:]),
			"a.jsonl":     utf16,
		} {
			got, stats := readOne(t, write(t, name, text))
			equal(t, name, got, want)
			equal(t, name, stats, wantStats)
		}
	}
}

func TestAHostsRecordsInAnArray(t *testing.T) {
	want, _ := readOne(t, write(t, "a.jsonl", codexLog))
	got, _ := readOne(t, write(t, "a.json", "["+strings.ReplaceAll(strings.TrimSpace(codexLog), "\n", ",\n")+"]"))
	equal(t, "session", got, want)
}

func TestDetectionLooksPastTheFirstLines(t *testing.T) {
	want, _ := readOne(t, write(t, "a.jsonl", claudeLog))
	for _, opening := range []string{"garbage\n", "[cut\n", strings.Repeat(`{"type":"new"}`+"\n", 150), strings.Repeat(`{"cut`+"\n", 20)} {
		got, _ := readOne(t, write(t, "a.jsonl", opening+claudeLog))
		equal(t, "session", got, want)
	}
	s, stats := readOne(t, write(t, "a.jsonl", "\x00\x00stray"+codexLog))
	equal(t, "id behind stray bytes", s.SessionID, "s")
	equal(t, "damaged", stats.Damaged, 1)
}

func TestFilesThatAreNotTranscripts(t *testing.T) {
	for text, want := range map[string]error{
		"": ErrEmpty, "\ufeff \n": ErrEmpty, "[]\n": ErrEmpty,

		`{"name":"x","messages":["a"]}`:    ErrNotTranscript,
		`{"display":"hi","sessionId":"s"}`: ErrNotTranscript,
		"[1,2,3]":                          ErrNotTranscript,
		"\x89PNG\r\n\x1a\n\x00":            ErrNotTranscript,
		strings.Repeat("[", 100_000):       ErrNotTranscript,
		"# Notes\nSend this:\n```\n" + openAIMessages[0] + "\n```": ErrNotTranscript,
	} {
		if _, err := Open(write(t, "a.json", text)); !errors.Is(err, want) {
			t.Errorf("%.40q: %v, want %v", text, err, want)
		}
	}
	if _, err := Open(t.TempDir()); !errors.Is(err, ErrNotRegular) {
		t.Errorf("a folder: %v", err)
	}
}

func TestCutArchiveIsAnError(t *testing.T) {
	var log strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&log, `{"type":"user","sessionId":"s","uuid":"%d","message":{"content":"hi"}}`+"\n", i)
	}
	packed := compress(log.String())
	for _, cut := range []int{10, len(packed) - 10} {
		_, _, err := tryRead(write(t, "a.jsonl.zst", packed[:cut]))
		equal(t, "error", fmt.Sprint(err), "decompressing zstd: unexpected EOF")
	}
}

func TestALineTooLongCostsOnlyItself(t *testing.T) {
	const limit = 40
	x := func(n int) string { return strings.Repeat("x", n) }
	l := newLines(bufio.NewReaderSize(strings.NewReader(x(limit)+"\r\n"+x(limit+1)+"\n"+x(5*limit)+"\n\n"+x(16)+"\n"+x(32)), 16))
	l.limit = limit
	var lengths []int
	for l.next() {
		lengths = append(lengths, strings.Count(string(l.whole()), "x"))
	}
	equal(t, "lengths", lengths, []int{limit, 0, 0, 16, 32})
}

func TestAnEntryThatEscapingMakesTooLong(t *testing.T) {
	var b builder
	b.toolResult("", "", strings.Repeat("\x01", api.MaxEntryBytes/6+1), false)
	b.toolResult("", "", strings.Repeat("x", api.MaxEntryBytes/6+1), false)
	equal(t, "kept", len(b.flush()), 1)
	equal(t, "stats", b.stats, Stats{Damaged: 1})
}

func TestLongFirstLine(t *testing.T) {
	text := strings.Repeat("x", 3*sniffedBytes)
	s, _ := readOne(t, write(t, "a.jsonl", `{"message":{"content":"`+text+`"},"sessionId":"s","type":"user"}`+"\n"+claudeLog))
	equal(t, "length", len(s.Entries[0].Text), len(text))
	equal(t, "entries", len(s.Entries), 15)
}

func TestReadingInParts(t *testing.T) {
	f, err := Open(write(t, "a.json", `[{"id":"a","conversations":[{"from":"system","value":"1"},{"from":"human","value":"2"},{"from":"gpt","value":"3"}]},
		{"id":"b","conversations":[{"from":"human","value":"4"}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var got []string
	for s, err := range f.Sessions() {
		equal(t, "error", err, nil)
		for range 2 {
			for e, err := range s.Entries() {
				equal(t, "error", err, nil)
				got = append(got, s.Header.SessionID+e.Text)
				break
			}
		}
	}
	equal(t, "two entries of each session", got, []string{"a1", "a2", "b4"})

	got = nil
	for e, err := range f.Entries(api.ViewConversation) {
		equal(t, "error", err, nil)
		got = append(got, fmt.Sprint(e.Seq, ":", e.Text))
	}
	equal(t, "conversation", got, []string{"2:2", "3:3", "1:4"})
}
