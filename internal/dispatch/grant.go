package dispatch

import (
	"slices"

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
	inline []ledger.Span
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
		g.add(&decision)
	case ledger.Throttled:
		if g.throttled == nil {
			g.throttled = map[*feed]int64{}
		}
		g.throttled[f] = decision.Until
	}
	return decision.Verdict
}

func (g *grants) add(decision *ledger.Decision) {
	inline := decision.Spans
	if slices.ContainsFunc(inline, func(s ledger.Span) bool { return !s.Content.Inline() }) {
		inline = nil
	}
	for _, span := range inline {
		g.inlineBytes += int(span.Content.Size)
	}
	g.granted = append(g.granted, grant{decision.Claim, inline})
}

func (g *grants) throttleFeeds() {
	for f, until := range g.throttled {
		f.throttle(until)
	}
}

// Parcel is a claim with its inline entries, each packed. Others share those bytes.
type Parcel = api.Parcel[[]byte]

// parcels does the work that need not hold up the writer.
func (d *Dispatcher) parcels(granted []grant, view api.View) []Parcel {
	parcels := make([]Parcel, len(granted))
	for i := range granted {
		parcels[i].Claim = granted[i].claim
	}
	if view != "" && len(granted) > 0 {
		// The leases stand whatever happens here, and the transcript route reports it.
		_ = d.Store.Peek(func(tx *store.Tx) error {
			for i := range granted {
				parcels[i].Entries, parcels[i].Inline = d.packedEntries(tx, granted[i].inline, view)
			}
			return nil
		})
	}
	return parcels
}
