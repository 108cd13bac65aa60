package dispatch

import (
	"bytes"
	"slices"
	"sync"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

// fullAnswer is the size of inline transcripts at which an answer takes no more claims.
const fullAnswer = 1 << 20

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
	source store.Source
}

func (g *grants) full() bool { return g.inlineBytes >= fullAnswer }

// ask also says Throttled of a claim that must wait for the next answer.
func (g *grants) ask(l *ledger.Ledger, f *feed, ref ledger.Ref) ledger.Verdict {
	if _, throttled := g.throttled[f]; throttled || g.full() {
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
	if slices.ContainsFunc(spans, func(s ledger.Span) bool { return !s.Content.Inline() }) {
		return nil
	}
	for _, span := range spans {
		excerpts = append(excerpts, excerpt{span, l.Tx().Source(span.Content)})
		g.inlineBytes += int(span.Content.Size)
	}
	return excerpts
}

func (g *grants) throttleFeeds() {
	for f, until := range g.throttled {
		f.throttle(until)
	}
}

// withEntries does the work that need not hold up the writer.
func withEntries(granted []grant, view api.View, send func([]api.Claim) error) error {
	b := arrayBuilders.Get().(*arrayBuilder)
	defer arrayBuilders.Put(b)
	size := 0
	for _, g := range granted {
		for _, e := range g.inline {
			size += int(e.Content.Size)
		}
	}
	b.view, b.arrays = view, slices.Grow(b.arrays[:0], size+len("[]")*len(granted))
	claims := make([]api.Claim, len(granted))
	for i := range granted {
		if claims[i] = granted[i].claim; granted[i].inline != nil {
			claims[i].Entries = b.add(granted[i].inline)
		}
	}
	return send(claims)
}

// arrayBuilder turns stored lines into JSON arrays, one after another in one buffer.
type arrayBuilder struct {
	view           api.View
	arrays, stored []byte
}

var arrayBuilders = sync.Pool{New: func() any { return new(arrayBuilder) }}

// add returns nil for damaged content, which the transcript route then reports.
func (b *arrayBuilder) add(excerpts []excerpt) []byte {
	start, array := len(b.arrays), append(b.arrays, '[')
	for _, e := range excerpts {
		var err error
		if b.stored, err = e.source.Bytes(b.stored); err != nil {
			return nil
		}
		index := 0
		for line := range bytes.Lines(b.stored) {
			if selects(e.Span, index, b.view, line[0]) {
				array = append(append(array, line[1:len(line)-1]...), ',')
			}
			index++
		}
	}
	b.arrays = append(bytes.TrimSuffix(array, []byte{','}), ']')
	return slices.Clip(b.arrays[start:])
}
