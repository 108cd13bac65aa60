package source

import (
	"fmt"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/secrets"
	"github.com/postlude-dev/postlude/internal/transcript"
)

// Bookmark is how much of a session a gateway has.
type Bookmark struct {
	api.Position
	Digest uint64 `json:"digest,string"` // of the entries up to there, before masking
}

// Bookmarks keeps a Bookmark for each session, for many goroutines.
type Bookmarks interface {
	Bookmark(sessionID string) (Bookmark, bool)
	SetBookmark(sessionID string, b Bookmark)
}

// outgoing is a session as the gateway is to get it.
type outgoing struct {
	place
	session *transcript.Session
	options *Options

	head      []api.Entry // read, and not yet sent
	continues *api.Position
	masked    secrets.Counts

	seq    int            // of the last entry read
	digest *xxhash.Digest // nil unless the session gets a bookmark
}

// place is where a session can be found again.
type place struct {
	item    *Item
	ordinal int
}

func (im *importer) outgoing(at place, f *transcript.File, session *transcript.Session) *outgoing {
	o := &outgoing{place: at, session: session, options: &im.options, masked: secrets.Counts{}}
	if im.options.Bookmarks != nil && f.Format.FromHost() {
		o.digest = xxhash.New()
	}
	return o
}

// header is final once the entries have been read.
func (o *outgoing) header() api.SessionHeader {
	h := o.options.header(o.session.Header)
	h.StoreOnly, h.Continues = h.StoreOnly || o.item.StoreOnly, o.continues
	return h
}

// entries yields those that have not been read yet, masked.
func (o *outgoing) entries() iter.Seq2[api.Entry, error] {
	return func(yield func(api.Entry, error) bool) {
		for entry, err := range o.session.Entries() {
			o.count(&entry)
			if !o.options.KeepSecrets {
				o.masked.MaskEntry(&entry)
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

func (o *outgoing) count(e *api.Entry) {
	o.seq = e.Seq
	if o.digest != nil {
		fmt.Fprintln(o.digest, e.Role, e.Kind, e.Timestamp, e.Tool, e.ToolCallID, e.IsError, e.Model, e.Inherited, xxhash.Sum64String(e.Text))
	}
}

// passBookmark reads what the gateway is known to have. If the session no
// longer begins with that, it reports false, and the session must be opened again.
func (o *outgoing) passBookmark() (bool, error) {
	if o.digest == nil {
		return true, nil
	}
	bookmark, ok := o.options.Bookmarks.Bookmark(o.session.Header.SessionID)
	if !ok {
		return true, nil
	}
	for entry, err := range o.session.Entries() {
		if err != nil {
			return false, unreadable{err}
		}
		if o.count(&entry); o.seq == bookmark.Seq {
			o.continues = &bookmark.Position
			return o.digest.Sum64() == bookmark.Digest, nil
		}
	}
	return false, nil
}

// readHead reads until the session ends or turns out not to be small, and returns the size so far.
func (o *outgoing) readHead() (size int, err error) {
	for entry, err := range o.entries() {
		if err != nil {
			return 0, unreadable{err}
		}
		o.head = append(o.head, entry)
		if size += entryOverhead + len(entry.Text) + len(entry.Extra); size > smallSessionBytes {
			break
		}
	}
	return size, nil
}

func (o *outgoing) setBookmark(ended api.SessionEnded) {
	// A duplicate may be of any revision, and the answer names the latest.
	if o.digest != nil && (!ended.Duplicate || ended.Revision == 1) {
		o.options.Bookmarks.SetBookmark(o.session.Header.SessionID, Bookmark{api.Position{Revision: ended.Revision, Seq: o.seq}, o.digest.Sum64()})
	}
}
