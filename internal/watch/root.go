package watch

import (
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/source"
)

const (
	hookedPath = "(hooks)"
	retryAfter = 5 * time.Minute // for an item that was refused and has not changed
)

// root is a watched path.
type root struct {
	api.Source
	listing *source.Listing
	pending map[version]*sighting

	fruitfulAt time.Time // when its host last seemed to do nothing that went unread
}

func newRoot(path string) *root { return &root{Source: api.Source{Path: path}} }

// version is one state of an item.
type version struct {
	name  string
	stamp stamp
	over  bool
}

// sighting is an item that differs from what the gateway has.
type sighting struct {
	item  *source.Item
	first time.Time

	refusal   string
	refusedAt time.Time
}

// sight finds the items that the cursor does not cover.
func (r *root) sight(stamps map[string]stamp, now time.Time) {
	before := r.pending
	r.pending = map[version]*sighting{}
	for _, item := range r.listing.Items {
		if name := item.Name(); !stamps[name].fits(item) {
			v := version{name, stampOf(item), item.Over()}
			s := before[v]
			if s == nil {
				s = &sighting{first: now}
			}
			s.item, r.pending[v] = item, s
		}
	}
}

// end is when the session counts as ended. A time from a clock that runs ahead does not put that off.
func (s *sighting) end(over bool, idle time.Duration) time.Time {
	end := earlier(s.item.Modified, s.first).Add(idle)
	if over {
		return earlier(end, s.first)
	}
	return end
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
