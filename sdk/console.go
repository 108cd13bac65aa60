package sdk

import (
	"context"

	"github.com/postlude-dev/postlude/api"
)

// ConsoleLink makes a link that signs one browser in to the console.
func (c *Client) ConsoleLink(ctx context.Context) (api.ConsoleLink, error) {
	return call[api.ConsoleLink](ctx, c, post("/v1/console/links", struct{}{}).safe())
}

// Findings looks for what commonly goes wrong, and returns the problems first.
func (c *Client) Findings(ctx context.Context) ([]api.Finding, error) {
	list, err := call[api.Findings](ctx, c, get("/v1/findings", nil))
	return list.Findings, err
}
