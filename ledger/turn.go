package ledger

import (
	"bytes"

	"github.com/postlude-dev/postlude/store"
)

// turn is a lock that a consumer's claims hold one at a time, and get in order.
type turn uint8

const (
	sessionTurn turn = 1 << iota // revisions of one session
	laneTurn                     // claims in one lane, for an ordered consumer
)

var turnsInOrder = [...]turn{sessionTurn, laneTurn}

// maxPassedOver bounds the waiters that one transaction finds unfit for a turn.
const maxPassedOver = 64

func (c *claim) turnKey(table byte, t turn) store.Key {
	key := store.Table(table).Uint(c.ref.Consumer).Byte(byte(t))
	if t == sessionTurn {
		return key.Uint(c.ref.Session)
	}
	return key.Name(c.session.LaneToken)
}

const rankBytes = 1 + 8 + 8

// rank sorts the claims that want a turn: the older first, but in a lane live
// work before backfilled. It ends as an index key does.
func (c *claim) rank(t turn) store.Key {
	var class byte
	if t == laneTurn && c.Backfill != 0 {
		class = 1
	}
	return store.Key{class}.Uint(c.ref.Work).Uint(c.ref.Session)
}

// Most sessions end once, and their claims need no turn at all.
func (c *claim) needs(t turn) bool {
	if t == sessionTurn {
		return c.session.Contended
	}
	return c.consumer.Declared.Ordered
}

// takeTurns returns the first turn that a claim needs and cannot have, or 0.
func (l *Ledger) takeTurns(c *claim) turn {
	for _, t := range turnsInOrder {
		if c.needs(t) && c.Turns&t == 0 && !l.takeTurn(c, t) {
			return t
		}
	}
	return 0
}

// takeTurn succeeds if the turn is free, or held by a later claim that is not being worked.
func (l *Ledger) takeTurn(c *claim, t turn) bool {
	key, rank := c.turnKey(tableTurns, t), c.rank(t)
	var holder *claim
	if held := store.Key(l.tx.Get(key)); held != nil {
		if bytes.Compare(held, rank) < 0 {
			return false
		}
		holder = l.findClaim(Ref{Session: held.UintAt(-8), Consumer: c.ref.Consumer, Work: held.UintAt(-16)})
		if holder == nil || holder.Phase == phaseLeased {
			return false
		}
	}
	l.tx.Set(key, rank)
	c.Turns |= t
	if holder != nil {
		holder.Turns &^= t
		l.admit(holder)
	}
	return true
}

// passTurns frees turns that a claim held, and gives each to its first waiter.
func (l *Ledger) passTurns(c *claim, freed turn) {
	for _, t := range turnsInOrder {
		if freed&t == 0 {
			continue
		}
		key, passedOver := c.turnKey(tableTurns, t), 0
		l.tx.Delete(key)
		for waiter := range l.claimsOf(l.tx.Scan(c.turnKey(tableWaiters, t)), refInIndex) {
			if l.admit(waiter); l.tx.Get(key) != nil {
				break
			}
			if passedOver++; passedOver == maxPassedOver {
				l.scheduleJob(jobRecheck, c.ref.Consumer)
				break
			}
		}
	}
}

// yieldTurns lets a waiter that ranks earlier have the turns that only a lease
// kept from it. The claim's stored row may change, so it must not be filed again.
func (l *Ledger) yieldTurns(c *claim) {
	for _, t := range turnsInOrder {
		if c.Turns&t == 0 {
			continue
		}
		if key, _ := l.tx.First(c.turnKey(tableWaiters, t)); key != nil && bytes.Compare(key[len(key)-rankBytes:], c.rank(t)) < 0 {
			l.admit(l.findClaim(refInIndex(key)))
		}
	}
}

// contend prepares a session for a further claim, by giving the turn to those that it has.
func (l *Ledger) contend(s *session) {
	if s.Contended || s.Revision == 0 {
		return
	}
	l.touch(s)
	s.Contended = true
	for c := range l.claimsUnder(sessionClaims(s)) {
		if c.Phase.active() && l.takeTurn(c, sessionTurn) {
			l.file(c, c.Phase)
		}
	}
}
