package ledger

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math/rand/v2"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// Ref locates a claim. Work alone is unique, and rises with creation.
type Ref struct {
	Session, Consumer, Work uint64
}

// Fields implements pack.Row.
func (r *Ref) Fields(c *pack.Codec) {
	pack.Number(c, &r.Session)
	pack.Number(c, &r.Consumer)
	pack.Number(c, &r.Work)
}

func (r Ref) appendTo(key store.Key) store.Key {
	return key.Uint(r.Session).Uint(r.Consumer).Uint(r.Work)
}

// refAtEnd reads what appendTo wrote.
func refAtEnd(key store.Key) Ref { return Ref{key.UintAt(-24), key.UintAt(-16), key.UintAt(-8)} }

// task is what a claim asks its consumer to read.
type task struct {
	Revision, From, To int
	Bytes              int64
	Outcome            api.Outcome
	Backfill           uint64 // 0 for live work
}

// claim is one consumer's work on one revision of a session.
type claim struct {
	task
	standing
	Salt          uint64 // keeps work ids apart across data directories and restores
	CreatedAt     int64
	CreatedUptime int64
	UpdatedAt     int64
	Turns         turn // those that it holds
	Release       release

	Attempts  int // used, counting a live lease
	LeaseMs   int64
	ExpiresAt int64
	History   []attempt // the last is the live lease, if there is one

	ref      Ref
	filed    standing // as the indexes have it
	session  *session
	consumer *Consumer
}

func (c *claim) Fields(codec *pack.Codec) {
	pack.Number(codec, &c.Revision)
	pack.Number(codec, &c.From)
	pack.Number(codec, &c.To)
	pack.Number(codec, &c.Bytes)
	pack.Text(codec, &c.Outcome)
	pack.Number(codec, &c.Backfill)
	pack.Number(codec, &c.Phase)
	pack.Number(codec, &c.NotBefore)
	pack.Number(codec, &c.Awaits)
	pack.Number(codec, &c.Salt)
	pack.Number(codec, &c.CreatedAt)
	pack.Number(codec, &c.CreatedUptime)
	pack.Number(codec, &c.UpdatedAt)
	pack.Number(codec, &c.Turns)
	pack.Number(codec, &c.Release)
	pack.Number(codec, &c.Attempts)
	pack.Number(codec, &c.LeaseMs)
	pack.Number(codec, &c.ExpiresAt)
	pack.List(codec, &c.History, func(codec *pack.Codec, a *attempt) { a.Fields(codec) })
}

// release says who closed a claim that was not processed.
type release uint8

const (
	byBackstop release = iota + 1
	byDiscard
	byCancellation
	byRemoval
	byPurge
)

func (c *claim) workID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], c.Salt)
	binary.BigEndian.PutUint64(id[8:], c.ref.Work)
	return hex.EncodeToString(id[:])
}

func claimKey(ref Ref) store.Key { return ref.appendTo(store.Table(tableClaims)) }

func sessionClaims(s *session) store.Key { return store.Table(tableClaims).Uint(s.Num) }

func (l *Ledger) createClaim(s *session, consumer *Consumer, work task) {
	totals := l.changedTotals()
	totals.Works++
	l.admit(&claim{
		task: work, Salt: rand.Uint64(), CreatedAt: l.clock.Now, CreatedUptime: totals.Uptime,
		ref: Ref{s.Num, consumer.Num, totals.Works}, session: s, consumer: consumer,
	})
}

// findClaim returns nil if there is none.
func (l *Ledger) findClaim(ref Ref) *claim {
	c := &claim{ref: ref, consumer: l.Catalog().byNum[ref.Consumer]}
	if c.consumer == nil || !l.tx.Load(claimKey(ref), c) {
		return nil
	}
	c.filed, c.session = c.standing, l.session(ref.Session)
	return c
}

// claimsUnder yields the claims under a prefix of tableClaims.
func (l *Ledger) claimsUnder(prefix store.Key) iter.Seq[*claim] {
	return l.claimsOf(l.tx.Scan(prefix), refAtEnd)
}

// claimsOf yields the claims that the rows of an index name.
func (l *Ledger) claimsOf(rows store.Rows, refOf func(store.Key) Ref) iter.Seq[*claim] {
	return func(yield func(*claim) bool) {
		for key := range rows {
			if c := l.findClaim(refOf(key)); c == nil {
				l.tx.Fail(store.ErrDamaged)
			} else if !yield(c) {
				return
			}
		}
	}
}
