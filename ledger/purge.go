package ledger

import (
	"slices"

	"github.com/postlude-dev/postlude/api"
)

const erased = "(erased with the session)"

// Purge erases a session whatever pins it, and bars its id. Errors go too,
// since they may quote it. The text leaves the disk with the store's next scrub.
func (l *Ledger) Purge(id string) (api.Purged, error) {
	s, err := l.knownSession(id)
	if err != nil {
		return api.Purged{}, err
	}
	purged := api.Purged{SessionID: id, Released: s.Pins}
	s.Purged = true
	for c := range l.claimsUnder(sessionClaims(s)) {
		if reader := c.consumer.Declared.ID; len(c.History) > 0 && !slices.Contains(purged.ReadBy, reader) {
			purged.ReadBy = append(purged.ReadBy, reader)
		}
		for i := range c.History {
			if c.History[i].Error != "" {
				c.History[i].Error = erased
			}
		}
		if c.Phase.open() {
			l.release(c, byPurge)
		} else {
			l.file(c, c.Phase)
		}
	}
	l.eraseDiagnostics(id)
	l.dropText(s)
	l.tx.DeletePrefix(revisionPrefix(s))
	*s = session{
		Num: s.Num, ID: s.ID, Revision: s.Revision, PrunedThrough: s.Revision,
		EndedAt: s.EndedAt, AcceptedAt: s.AcceptedAt, Purged: true,
	}
	l.tx.WantScrub()
	return purged, nil
}
