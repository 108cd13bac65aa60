package api

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
)

// ClaimLines is a form of Claims that a client asks for with Accept. Each
// claim is two lines: its JSON without entries, and then those or nothing.
// So neither side has to parse a transcript just to find where it ends.
const ClaimLines = "application/x-postlude-claims"

// WriteClaimLines writes claims as ClaimLines.
func WriteClaimLines(out *bytes.Buffer, claims []Claim) error {
	for _, claim := range claims {
		entries := claim.Entries
		claim.Entries = nil
		if err := json.MarshalWrite(out, &claim, Lenient); err != nil {
			return err
		}
		out.WriteByte('\n')
		out.Write(entries)
		out.WriteByte('\n')
	}
	return nil
}

// UnmarshalBinary reads ClaimLines.
func (c *Claims) UnmarshalBinary(data []byte) error {
	c.Claims = make([]Claim, bytes.Count(data, []byte{'\n'})/2)
	for i := range c.Claims {
		var line, entries []byte
		line, data, _ = bytes.Cut(data, []byte{'\n'})
		entries, data, _ = bytes.Cut(data, []byte{'\n'})
		if err := json.Unmarshal(line, &c.Claims[i], Lenient); err != nil {
			return err
		}
		if len(entries) > 0 {
			c.Claims[i].Entries = bytes.Clone(entries)
		}
	}
	if len(data) > 0 {
		return errors.New("the claims do not come in pairs of lines")
	}
	return nil
}
