package kv

import (
	"cmp"
	"encoding/base64"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

const (
	unlimited = math.MaxInt64
	// pageBytes is the size at which a page takes no further item.
	pageBytes = 4 << 20
	// again is the cursor of a call that did part of its work, and should be repeated.
	again = "again"
)

// listing builds an answer that is an array, within a bound on memory. A page
// ends early and says where to go on; any other listing is refused past its bound.
type listing struct {
	limit  int64
	page   *api.Page
	advice string // for a listing that is too large

	items []byte
	count int64
	at    store.Key // in its index, while scan runs
	next  string
	err   error
}

// scan yields an index's rows from where the last page ended.
func (l *listing) scan(tx *store.Tx, prefix store.Key) store.Rows {
	return func(yield func(store.Key, []byte) bool) {
		start := prefix
		if l.page != nil && l.page.After != "" {
			after, err := base64.RawURLEncoding.DecodeString(l.page.After)
			if err != nil {
				l.err = api.Invalidf("page.after is not a cursor that this listing gave")
				return
			}
			start = prefix.Clone().Text(string(after)).Byte(0)
		}
		for key, value := range tx.Range(start, prefix.End()) {
			if l.at = key[len(prefix):]; !yield(key, value) {
				return
			}
		}
	}
}

// add appends an item, and reports whether the listing takes more.
func (l *listing) add(item any) bool {
	encoded, err := json.Marshal(item)
	if l.err = cmp.Or(l.err, err); l.err != nil {
		return false
	}
	l.items, l.count = append(append(l.items, ','), encoded...), l.count+1
	switch {
	case l.page == nil && len(l.items) > api.MaxListBytes:
		l.err = api.Errorf(api.CodeTooLarge, "the answer would be larger than %d MiB: %s", api.MaxListBytes>>20, l.advice)
		return false
	case l.page == nil:
		return l.count < l.limit
	case l.count >= int64(l.page.Size()) || len(l.items) >= pageBytes:
		l.next = base64.RawURLEncoding.EncodeToString(l.at)
		return false
	}
	return true
}

func (l *listing) answer() (any, error) {
	if l.count == 0 {
		l.items = append(l.items, ',')
	}
	l.items[0] = '[' // in place of the first comma
	return Answer{StateAnswer: api.StateAnswer{Value: append(l.items, ']'), Next: l.next}}, l.err
}

// stepAnswer is the number of rows that a call changed, when there may be more than one transaction should take.
func stepAnswer(changed int, more bool) (any, error) {
	value, err := json.Marshal(changed)
	answer := Answer{StateAnswer: api.StateAnswer{Value: value}}
	if more {
		answer.Next = again
	}
	return answer, err
}
