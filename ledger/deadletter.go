package ledger

import (
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/store"
)

// bury dead-letters a claim. It keeps its pin, and frees its turns.
func (l *Ledger) bury(c *claim) {
	if c.filed.Phase != phaseDead {
		l.diagnose(c, api.EventDead, c.lastError())
	}
	l.file(c, phaseDead)
}

// particulars are the parts of an error that differ from one claim to the
// next. Short numbers stay, since 429 and 500 are different troubles.
var particulars = regexp.MustCompile(`[\w-]*\d[\w-]{7,}|[\w-]{7,}\d[\w-]*|\d+\.\d+|\d{4,}`)

const elided = "#"

// errorGroup is what errors of one kind have in common. A stack trace ends with its cause.
func errorGroup(failure string) string {
	failure = strings.TrimSpace(failure)
	return particulars.ReplaceAllString(failure[strings.LastIndexByte(failure, '\n')+1:], elided)
}

func (c *claim) matches(f *api.DeadFilter) bool {
	return (f.SessionID == "" || f.SessionID == c.session.ID) &&
		(f.WorkID == "" || f.WorkID == c.workID()) &&
		c.session.matches(&f.SessionFilter) &&
		(f.Group == nil || *f.Group == errorGroup(c.lastError())) &&
		(strings.Contains(c.lastError(), f.Error) || strings.Contains(f.Error, elided) && errorGroup(c.lastError()) == f.Error)
}

// DeadWalk goes through the dead claims that match a filter, a step to a transaction.
type DeadWalk struct {
	Filter api.DeadFilter
	Done   bool

	cursor store.Key
	last   uint64 // the newest claim at the start
}

var errCursor = api.Invalidf("after is not a cursor that this listing returned")

// step visits matching claims until each returns false or the step is used up.
func (l *Ledger) step(w *DeadWalk, each func(*claim) bool) error {
	if err := checkFilter(&w.Filter.SessionFilter); err != nil {
		return err
	}
	first, last := uint64(1), l.lastSerial(tableConsumers)
	if w.Filter.ConsumerID != "" {
		consumer, err := l.Catalog().Consumer(w.Filter.ConsumerID)
		if err != nil {
			return err
		}
		first, last = consumer.Num, consumer.Num
	}
	if len(w.cursor) > 0 {
		first = max(first, w.cursor.UintAt(1))
	}

	seen := 0
	for consumer := first; consumer <= last; consumer++ {
		prefix := phasePrefix(consumer, phaseDead)
		for c := range l.claimsOf(l.tx.Range(later(prefix, w.cursor), prefix.End()), refInIndex) {
			if seen++; seen > stepRows || c.matches(&w.Filter) && !each(c) {
				w.cursor, _ = c.indexKeys(c.filed)
				return nil
			}
		}
	}
	w.Done, w.cursor = true, nil
	return nil
}

// ListDead returns a page of dead claims, by consumer and then oldest first.
func (l *Ledger) ListDead(query api.DeadQuery) (list api.DeadList, err error) {
	w := DeadWalk{Filter: query.DeadFilter}
	w.cursor, err = base64.RawURLEncoding.DecodeString(query.After)
	if size := len(w.cursor); err != nil || size > 0 && (size < 1+8 || w.cursor[0] != tablePhases) {
		return list, errCursor
	}
	full := false
	for looked := 0; !w.Done && !full && looked < maxLooked && err == nil; looked += stepRows {
		err = l.step(&w, func(c *claim) bool {
			if full = len(list.Claims) == query.Size(); !full {
				list.Claims = append(list.Claims, l.describe(c))
			}
			return !full
		})
	}
	list.Next = base64.RawURLEncoding.EncodeToString(w.cursor)
	return list, err
}

// GroupDead counts a step's claims by consumer and error.
func (l *Ledger) GroupDead(w *DeadWalk, groups map[[2]string]*api.DeadGroup) error {
	return l.step(w, func(c *claim) bool {
		key := [2]string{c.consumer.Declared.ID, errorGroup(c.lastError())}
		if groups[key] == nil && len(groups) >= api.MaxBatch {
			key[1] = "(other errors)"
		}
		if groups[key] == nil {
			groups[key] = &api.DeadGroup{ConsumerID: key[0], Error: key[1]}
		}
		groups[key].Count++
		groups[key].LastAt = max(groups[key].LastAt, c.UpdatedAt)
		return true
	})
}

// Redrive gives a step's claims all their attempts again. They keep their work id and history.
func (l *Ledger) Redrive(w *DeadWalk) (int, error) {
	return l.changeDead(w, func(c *claim) {
		c.Attempts, c.NotBefore = 0, 0
		l.admit(c)
	})
}

// Discard releases a step's claims.
func (l *Ledger) Discard(w *DeadWalk) (int, error) {
	return l.changeDead(w, func(c *claim) { l.release(c, byDiscard) })
}

func (l *Ledger) changeDead(w *DeadWalk, change func(*claim)) (count int, err error) {
	if w.Filter.ConsumerID == "" {
		return 0, api.Invalidf("consumerId is required")
	}
	if w.last == 0 {
		w.last = l.totals().Works
	}
	err = l.step(w, func(c *claim) bool {
		if c.ref.Work <= w.last { // else a consumer that keeps failing would keep the walk going
			change(c)
			count++
		}
		return true
	})
	return count, err
}
