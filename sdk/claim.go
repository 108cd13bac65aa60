package sdk

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

func claimPath(id string) string { return "/v1/claims/" + segment(id) }

// Claim leases work for the token's plugin. It returns no claims if none is
// ready within the request's WaitMs. Most plugins want [Client.Work] instead.
func (c *Client) Claim(ctx context.Context, request api.ClaimRequest) ([]api.Claim, error) {
	leased, err := c.lease(ctx, request)
	if err != nil {
		return nil, err
	}
	var claims []api.Claim
	for _, parcel := range leased {
		if parcel.Inline {
			if parcel.Claim.Entries, err = encode(parcel.Entries); err != nil {
				return nil, err
			}
		}
		claims = append(claims, parcel.Claim)
	}
	return claims, nil
}

type parcels []api.Parcel[api.Entry]

func (p *parcels) Fields(c *pack.Codec) {
	api.Parcels(c, (*[]api.Parcel[api.Entry])(p), func(c *pack.Codec, entry *api.Entry) { pack.Group(c, entry.Fields) })
}

func (c *Client) lease(ctx context.Context, request api.ClaimRequest) (parcels, error) {
	// Leases whose answer was lost lapse whether or not the call is repeated.
	r := post("/v1/claims", &request).safe().waiting(request.WaitMs)
	r.accept = api.Packed
	return call[parcels](ctx, c, r)
}

// Ack ends a lease, and returns once that is on disk. Concurrent calls travel together.
func (c *Client) Ack(ctx context.Context, claimID string, ack api.Ack) (api.Acked, error) {
	encoded, err := encodeAck(claimID, ack)
	if err != nil {
		return api.Acked{}, err
	}
	return c.acks.do(ctx, encoded, true)
}

func encodeAck(claimID string, ack api.Ack) ([]byte, error) {
	if simplyProcessed(ack) {
		return processedAck(claimID), nil
	}
	return encode(&api.ClaimAck{ClaimID: claimID, Ack: ack})
}

func simplyProcessed(ack api.Ack) bool {
	return ack.Kind == api.AckProcessed && len(ack.Writes) == 0 && !ack.Cooldown
}

// processedAck is the short form of the usual ack: its claim id alone.
func processedAck(claimID string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, claimID) // it mends bad UTF-8, which is all that it reports
	return quoted
}

// Renew makes a lease last from now. It fails with STALE_CLAIM once the lease has lapsed.
func (c *Client) Renew(ctx context.Context, claimID string, renewal api.Renewal) (api.Renewed, error) {
	return call[api.Renewed](ctx, c, renewRequest(claimID, renewal))
}

func renewRequest(claimID string, renewal api.Renewal) request {
	return post(claimPath(claimID)+"/renew", renewal).safe()
}

// Self says whose token this is and, for a plugin, how its consumers stand.
func (c *Client) Self(ctx context.Context) (api.Self, error) {
	return call[api.Self](ctx, c, get("/v1/self", nil))
}
