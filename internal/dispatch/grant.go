package dispatch

import (
	"bytes"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

// maxInlineTotal bounds the transcripts that ride in one answer.
const maxInlineTotal = 4 << 20

// grants gathers the ledger's decisions for one request.
type grants struct {
	request     *api.ClaimRequest
	granted     []grant
	throttled   map[*feed]int64
	inlineBytes int
}

type grant struct {
	claim  api.Claim
	inline []excerpt
}

type excerpt struct {
	ledger.Span
	stored []byte
}

func (g *grants) ask(l *ledger.Ledger, f *feed, ref ledger.Ref) ledger.Verdict {
	if _, throttled := g.throttled[f]; throttled {
		return ledger.Throttled
	}
	decision := l.Lease(ref, g.request)
	switch decision.Verdict {
	case ledger.Granted:
		g.granted = append(g.granted, grant{decision.Claim, g.excerpts(l, decision.Spans)})
	case ledger.Throttled:
		if g.throttled == nil {
			g.throttled = map[*feed]int64{}
		}
		g.throttled[f] = decision.Until
	}
	return decision.Verdict
}

func (g *grants) excerpts(l *ledger.Ledger, spans []ledger.Span) (excerpts []excerpt) {
	if g.inlineBytes > maxInlineTotal || slices.ContainsFunc(spans, func(s ledger.Span) bool { return !s.Content.Inline() }) {
		return nil
	}
	for _, span := range spans {
		excerpts = append(excerpts, excerpt{span, l.Tx().Source(span.Content).Inline})
		g.inlineBytes += int(span.Content.Size)
	}
	return excerpts
}

func (g *grants) throttleFeeds() {
	for f, until := range g.throttled {
		f.throttle(until)
	}
}

// claims does the work that need not hold up the writer.
func (g *grants) claims() []api.Claim {
	claims := make([]api.Claim, len(g.granted))
	for i, granted := range g.granted {
		if claims[i] = granted.claim; granted.inline != nil {
			claims[i].Entries = entryArray(granted.inline, g.request.Inline)
		}
	}
	return claims
}

func entryArray(excerpts []excerpt, view api.View) []byte {
	array := append(make([]byte, 0, len(excerpts[0].stored)+2), '[')
	for _, e := range excerpts {
		index := 0
		for line := range bytes.Lines(e.stored) {
			if selects(e.Span, index, view, line[0]) {
				array = append(append(array, line[1:len(line)-1]...), ',')
			}
			index++
		}
	}
	return append(bytes.TrimSuffix(array, []byte{','}), ']')
}
