package api

import "github.com/postlude-dev/postlude/pack"

// PackedClaims is a form of Claims that the Go SDK asks for with Accept. JSON
// would cost both sides more than the gateway spends on the lease itself.
const PackedClaims = "application/x-postlude-packed"

// Fields implements pack.Row.
func (c *Claims) Fields(codec *pack.Codec) {
	pack.List(codec, &c.Claims, func(codec *pack.Codec, claim *Claim) {
		pack.Group(codec, claim.fields)
		pack.Bytes(codec, &claim.Entries)
	})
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
