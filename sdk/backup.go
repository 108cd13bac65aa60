package sdk

import (
	"context"
	"io"

	"github.com/postlude-dev/postlude/api"
)

// Backup streams all of a deployment's data as of one moment. It holds
// transcripts and token hashes, so keep it private.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, get("/v1/backup", nil))
}

// Restore loads a backup into a deployment that has no sessions and no
// plugins. If it fails, the deployment is left empty.
func (c *Client) Restore(ctx context.Context, backup io.ReadSeeker) (restored api.Restored, err error) {
	err = c.retry(ctx, false, func(gateway int) error {
		if _, err := backup.Seek(0, io.SeekStart); err != nil {
			return err
		}
		r := post("/v1/restore", io.NopCloser(backup)).slow()
		r.contentType = "application/octet-stream"
		restored, err = exchange[api.Restored](ctx, c, gateway, r)
		return err
	})
	return restored, err
}
