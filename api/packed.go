package api

import "github.com/postlude-dev/postlude/pack"

// Packed is the content type in which the Go SDK sends batches of sessions and
// asks for claims. JSON would cost both sides more than the queue itself does.
//
// A batch has a pack.Group for each session. That holds the header as JSON, then a Group for each entry.
const Packed = "application/x-postlude-packed"

// Parcel is a claim of a Packed answer, with the entries that came along.
// E is an Entry, or the bytes of a packed one.
type Parcel[E any] struct {
	Claim   Claim
	Inline  bool // a view may have no entries
	Entries []E
}

// Parcels is the field that a Packed answer consists of.
func Parcels[E any](codec *pack.Codec, parcels *[]Parcel[E], entry func(*pack.Codec, *E)) {
	pack.List(codec, parcels, func(codec *pack.Codec, parcel *Parcel[E]) {
		pack.Group(codec, parcel.Claim.fields)
		pack.Flag(codec, &parcel.Inline)
		pack.List(codec, &parcel.Entries, entry)
	})
}

// Fields implements pack.Row. Transcripts are stored in this form.
func (e *Entry) Fields(codec *pack.Codec) {
	pack.Text(codec, &e.Text)
	pack.Number(codec, &e.Seq)
	pack.Text(codec, &e.Role)
	pack.Text(codec, &e.Kind)
	pack.Number(codec, &e.Timestamp)
	pack.Text(codec, &e.Tool)
	pack.Text(codec, &e.ToolCallID)
	pack.Flag(codec, &e.IsError)
	pack.Text(codec, &e.Model)
	pack.Flag(codec, &e.Inherited)
	pack.Bytes(codec, &e.Extra)
}

func (c *Claim) fields(codec *pack.Codec) {
	pack.Text(codec, &c.ClaimID)
	pack.Text(codec, &c.WorkID)
	pack.Text(codec, &c.SessionID)
	pack.Text(codec, &c.ConsumerID)
	pack.Text(codec, &c.LaneID)
	pack.Text(codec, &c.EffectKind)
	pack.Text(codec, &c.SubCursor)
	pack.Number(codec, &c.SchemaVersion)
	pack.Number(codec, &c.AttemptCount)
	pack.Text(codec, &c.LeaseOwner)
	pack.Text(codec, &c.AgentID)
	pack.Text(codec, &c.SessionKey)
	pack.Text(codec, &c.Outcome)
	pack.Text(codec, &c.SessionKind)
	pack.Text(codec, &c.ParentID)
	pack.Number(codec, &c.Revision)
	pack.Number(codec, &c.FromSeq)
	pack.Number(codec, &c.ToSeq)
	pack.Number(codec, &c.LeaseExpiresAt)
	pack.Number(codec, &c.LeaseMs)
	pack.Text(codec, &c.Transcript)
}
