package sdk

import (
	"context"
	"iter"

	"github.com/postlude-dev/postlude/api"
)

const sectionPath = "/v1/self/config"

// Section returns the plugin's own settings.
func (c *Client) Section(ctx context.Context) (api.Section, error) {
	return call[api.Section](ctx, c, get(sectionPath, nil))
}

// ReplaceSection replaces the plugin's own settings, which must fit its configSchema.
func (c *Client) ReplaceSection(ctx context.Context, write api.SectionWrite) (api.SectionWritten, error) {
	return call[api.SectionWritten](ctx, c, post(sectionPath, write))
}

// MutateSection has mutate change the plugin's settings, and writes them unless
// it fails. Members that T lacks are dropped. If another write comes between,
// it starts again, so mutate must have no other effect.
func MutateSection[T any](ctx context.Context, c *Client, after api.AfterWrite, mutate func(*T) error) (written api.SectionWritten, _ error) {
	for pause := (backoff{}); ; pause.wait(ctx) {
		base, err := c.Section(ctx)
		if err != nil {
			return written, err
		}
		draft, _, err := decodeStored[T](base.Config)
		if err == nil {
			err = mutate(&draft)
		}
		write := api.SectionWrite{BaseHash: base.Hash, AfterWrite: after}
		if err == nil {
			write.Config, err = encode(draft)
		}
		if err != nil {
			return written, err
		}
		if written, err = c.ReplaceSection(ctx, write); api.CodeOf(err) != api.CodeConflict {
			return written, err
		}
	}
}

// FollowSection yields the plugin's settings at once, and again whenever they
// have changed. It reconnects and ends as Notices does.
func (c *Client) FollowSection(ctx context.Context) iter.Seq2[api.Section, error] {
	return func(yield func(api.Section, error) bool) {
		var known string
		for section, err := range subscribe[api.Section](ctx, c, get(sectionPath+"/changes", nil)) {
			if (err != nil || section.Hash != known) && !yield(section, err) {
				return
			}
			known = section.Hash
		}
	}
}
