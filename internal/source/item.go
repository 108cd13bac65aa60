package source

import (
	"context"
	"time"

	"github.com/postlude-dev/postlude/internal/transcript"
)

// Item is a file that may be a transcript, or a part of a store.
type Item struct {
	Path     string
	Part     *transcript.Part // nil for a file
	Size     int64
	Modified time.Time

	// StoreOnly stores its sessions and creates no claims.
	StoreOnly bool

	// Send sets these.
	Refusal      string // why it was not imported in full
	Unrecognised bool   // it has content, but not one entry could be made of it

	named bool // by the caller, and not just found in a folder
}

// Name identifies the item, to programs and to people.
func (item *Item) Name() string {
	if item.Part == nil {
		return item.Path
	}
	return item.Path + "#" + item.Part.Name
}

// Over reports whether the host has put the session away.
func (item *Item) Over() bool {
	if item.Part == nil {
		return transcript.Archived(item.Path)
	}
	return item.Part.Over
}

func (item *Item) open(ctx context.Context, opener *transcript.Opener) (*transcript.File, error) {
	if item.Part == nil {
		return opener.Open(item.Path)
	}
	return item.Part.Open(ctx), nil
}
