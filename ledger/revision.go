package ledger

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

const digestBytes = 8 + 4

// Digests are the short hash and the stored size of each entry of a transcript.
type Digests []byte

// Add appends an entry.
func (d Digests) Add(hash uint64, size int) Digests {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(d, hash), uint32(size))
}

// Len is the number of entries.
func (d Digests) Len() int { return len(d) / digestBytes }

// Hash is the hash of the entry at an index.
func (d Digests) Hash(index int) uint64 { return binary.BigEndian.Uint64(d[index*digestBytes:]) }

// Slice is the entries from one index up to another. Adding to it leaves d alone.
func (d Digests) Slice(from, to int) Digests {
	return slices.Clip(d[from*digestBytes : to*digestBytes])
}

func (d Digests) bytes() (total int64) {
	for i := range d.Len() {
		total += int64(binary.BigEndian.Uint32(d[i*digestBytes+8:]))
	}
	return total
}

func (d Digests) commonPrefix(other Digests) (count int) {
	for count < min(d.Len(), other.Len()) && d.Hash(count) == other.Hash(count) {
		count++
	}
	return count
}

// revision is one ending of a session. It stores only what is new: its first
// From-1 entries are those of the revision before, and the text of its first
// Kept entries is that of revision Base.
type revision struct {
	From, To   int
	Base, Kept int
	Content    store.Content // entries Kept+1 to To
	Digests    Digests       // entries From to To; they outlive the content
}

func (r *revision) Fields(c *pack.Codec) {
	pack.Number(c, &r.From)
	pack.Number(c, &r.To)
	pack.Number(c, &r.Base)
	pack.Number(c, &r.Kept)
	r.Content.Fields(c)
	pack.Bytes(c, &r.Digests)
}

// applyTo turns the digests of the revision before into this one's.
func (r *revision) applyTo(previous Digests) Digests {
	return append(previous[:(r.From-1)*digestBytes], r.Digests...)
}

func revisionPrefix(s *session) store.Key { return store.Table(tableRevisions).Uint(s.Num) }

func revisionKey(s *session, number int) store.Key { return revisionPrefix(s).Uint(uint64(number)) }

// revisions yields a session's revisions up to a number.
func (l *Ledger) revisions(s *session, last int) iter.Seq2[int, *revision] {
	return func(yield func(int, *revision) bool) {
		for key, value := range l.tx.Range(revisionPrefix(s), revisionKey(s, last+1)) {
			if r := new(revision); !l.tx.Decode(value, r) || !yield(int(key.UintAt(-8)), r) {
				return
			}
		}
	}
}

// digests returns every entry of a revision.
func (l *Ledger) digests(s *session, number int) (all Digests) {
	for _, r := range l.revisions(s, number) {
		all = r.applyTo(all)
	}
	return all
}

// compare says how many entries a transcript shares with the latest revision,
// and whether it is any revision or a prefix of one.
func (l *Ledger) compare(s *session, sent Digests) (shared int, duplicate bool) {
	for _, r := range l.revisions(s, s.Revision) {
		if inherited := r.From - 1; shared >= inherited {
			shared = inherited + r.Digests.commonPrefix(sent.Slice(inherited, sent.Len()))
		}
		duplicate = duplicate || shared == sent.Len()
	}
	return shared, duplicate
}

// Stored is text that an incoming transcript need not store again.
type Stored struct {
	Revision int
	Digests  Digests
}

// Unseen reports whether Stored would surely find nothing, as it does for most sessions.
func Unseen(w *store.Writer, header *api.SessionHeader) bool {
	return header.Continues == nil && w.Lacks(sessionIDKey(header.SessionID))
}

// Stored returns the latest revision of a session if its text is still
// there, or else the part that the header says its entries continue.
func (l *Ledger) Stored(header *api.SessionHeader) (Stored, error) {
	s, at := l.findSession(header.SessionID), header.Continues
	switch {
	case at != nil && header.SessionID == "":
		return Stored{}, api.Invalidf("with continues, sessionId must come before entries")
	case s != nil && s.Purged:
		return Stored{}, s.readable()
	case at == nil && (s == nil || s.pruned()):
		return Stored{}, nil
	case at == nil:
		return Stored{s.Revision, l.digests(s, s.Revision)}, nil
	case s != nil && at.Revision > s.PrunedThrough && at.Revision <= s.Revision:
		if digests := l.digests(s, at.Revision); at.Seq >= 0 && at.Seq <= digests.Len() {
			return Stored{at.Revision, digests.Slice(0, at.Seq)}, nil
		}
	}
	return Stored{}, api.Errorf(api.CodeConflict,
		"continues names entry %d of revision %d, which session %q does not hold; send the whole session", at.Seq, at.Revision, header.SessionID)
}

// Span is a run of entries within one piece of content.
type Span struct {
	Content    store.Content
	Skip, Take int
}

// spans locates the entries from one seq to another of a revision.
func (l *Ledger) spans(s *session, number, from, to int) (spans []Span) {
	for from <= to && l.tx.Err() == nil {
		var r revision
		l.need(revisionKey(s, number), &r)
		if first := max(from, r.Kept+1); first <= to {
			spans = append(spans, Span{Content: r.Content, Skip: first - r.Kept - 1, Take: to - first + 1})
		}
		number, to = r.Base, min(to, r.Kept)
	}
	slices.Reverse(spans)
	return spans
}

// SessionTranscript locates the latest revision of a session, from a seq on.
func (l *Ledger) SessionTranscript(id string, fromSeq int) ([]Span, error) {
	s, err := l.knownSession(id)
	if err != nil {
		return nil, err
	}
	if err := s.readable(); err != nil {
		return nil, err
	}
	return l.spans(s, s.Revision, max(fromSeq, 1), s.Entries), nil
}

// ClaimTranscript locates a claim's range, or its revision from another seq
// on, for the holder of its lease.
func (l *Ledger) ClaimTranscript(pluginID, claimID string, fromSeq int) ([]Span, error) {
	c, err := l.held(pluginID, claimID)
	if err != nil {
		return nil, err
	}
	if refusal := c.consumer.refusal(c.session); refusal != "" {
		return nil, api.Errorf(api.CodeForbidden, "the consumer may no longer read this session: %s", refusal)
	}
	return l.spans(c.session, c.Revision, cmp.Or(fromSeq, c.From), c.To), nil
}
