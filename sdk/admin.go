package sdk

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

// Status returns every consumer's counts, and how much is stored and pinned.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return call[api.Status](ctx, c, get("/v1/status", nil))
}

// Ready returns nil once a gateway can serve calls. It needs no token.
func (c *Client) Ready(ctx context.Context) error {
	body, err := c.open(ctx, get("/readyz", nil))
	if err != nil {
		return err
	}
	return body.Close()
}

// CreateToken makes a token. Only this answer holds its secret.
func (c *Client) CreateToken(ctx context.Context, request api.TokenRequest) (api.Token, error) {
	return call[api.Token](ctx, c, post("/v1/tokens", request))
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	list, err := call[api.TokenList](ctx, c, get("/v1/tokens", nil))
	return list.Tokens, err
}

// RevokeToken revokes the token with that id.
func (c *Client) RevokeToken(ctx context.Context, id string) (api.Token, error) {
	return call[api.Token](ctx, c, remove("/v1/tokens/"+segment(id), nil))
}

// Config returns the runtime configuration.
func (c *Client) Config(ctx context.Context) (api.Config, error) {
	return call[api.Config](ctx, c, get("/v1/config", nil))
}

// PatchConfig applies a JSON merge patch to the runtime configuration.
func (c *Client) PatchConfig(ctx context.Context, mergePatch []byte) (api.Config, error) {
	return call[api.Config](ctx, c, patch("/v1/config", mergePatch))
}
