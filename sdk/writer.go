package sdk

import (
	"context"
	"net/http"
	"time"

	"github.com/postlude-dev/postlude/api"
)

const (
	seekEvery   = 5 * time.Second
	seekTimeout = time.Second
)

// seekWriter looks among the URLs for the gateway that answers without
// forwarding, and prefers it. No call waits for that, since any gateway will do.
func (c *Client) seekWriter() {
	last := c.sought.Load()
	if len(c.urls) == 1 || last != nil && time.Since(*last) < seekEvery || !c.sought.CompareAndSwap(last, new(time.Now())) {
		return
	}
	for gateway := range c.urls {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), seekTimeout)
			defer cancel()
			probe, err := c.compose(ctx, gateway, get("/readyz", nil))
			if err != nil {
				return
			}
			response, err := c.transport.RoundTrip(probe)
			if err != nil {
				return
			}
			defer response.Body.Close()
			if response.StatusCode == http.StatusOK && response.Header.Get(api.ForwardedHeader) == "" {
				c.preferred.Store(int64(gateway))
			}
		}()
	}
}
