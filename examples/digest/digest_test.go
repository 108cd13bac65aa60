package main

import (
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	d, err := summarize(strings.NewReader(`{"role":"user","text":"the parent's question","inherited":true}
{"role":"user","kind":"injected","text":"instructions"}
{"role":"user","text":"Fix\n\u001b[2Jthe \u009b\u202ebuild"}
{"role":"assistant","kind":"toolCall","text":"{}","tool":"read"}
{"role":"assistant","kind":"toolCall","text":"{}","tool":"shell"}
{"role":"tool","kind":"toolResult","text":"ok","tool":"shell"}
{"role":"assistant","kind":"toolCall","text":"{}","tool":"shell"}
{"role":"user","text":"Thanks"}
`))
	if err != nil {
		t.Fatal(err)
	}
	c, sum := claim{SessionID: "s\a1", LaneID: "team", FromSeq: 9}, totals{Sessions: 1, Turns: 4}
	sum.add(c, d)
	const want = `s 1 · lane team · continued at entry 9
  asked   Fix [2Jthe build
  turns   2
  tools   shell ×2, read ×1
  so far  1 session, 6 turns, 3 tool calls

`
	if got := report(c, d, sum); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestLongTextIsCutBetweenEscapes(t *testing.T) {
	const escapes = `\u00e9\"\\語`
	for shift := range len(escapes) {
		text := strings.Repeat("x", shift) + strings.Repeat(escapes, 1000)
		d, err := summarize(strings.NewReader(`{"role":"user","text":"` + text + `"}{"kind":"toolCall","text":"` + text + `","tool":"t"}`))
		if err != nil || d.tools["t"] != 1 || len(d.asked) > clipBytes || !strings.HasPrefix(d.asked[shift:], `é"\語`) {
			t.Errorf("shifted by %d: got %.40q, %v and %v", shift, d.asked, d.tools, err)
		}
	}
}
