// Package ledger has the last word on sessions, claims, pins and dead letters.
//
// It is plain functions on a transaction, with the time passed in. It knows
// nothing of NATS and starts no goroutine; what the rest of the gateway must
// do about a transaction, it reports as Effects.
package ledger

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
	"github.com/postlude-dev/postlude/store"
)

// The ledger's tables, with what follows the table's byte in a key.
const (
	tableStamp       = 'a' // changes whenever the catalog does
	tableSerials     = 'b' // table: the last number given to a row of that table
	tableClaims      = 'c' // session, consumer, work
	tableDiagnostics = 'd' // serial
	tableConsumers   = 'e' // consumer
	tableBackfills   = 'f' // backfill
	tableConfig      = 'g'
	tableProgress    = 'h' // backfill
	tablePhases      = 'i' // consumer, phase, work, session: every open claim
	tableJobs        = 'j' // kind, subject
	tableLaneReady   = 'l' // consumer, lane, phase, work, session: claims that can be leased; see IndexLanes
	tableManifests   = 'm' // plugin id
	tableSessionIDs  = 'n' // session id
	tableGrants      = 'o' // consumer, time, lease: leases in the present period
	tablePlugins     = 'p' // plugin id
	tableRevisions   = 'r' // session, revision
	tableSessions    = 's' // session
	tableDue         = 't' // time, session, consumer, work: every claim that waits for a time
	tableTurns       = 'u' // turn: its holder
	tableWaiters     = 'w' // turn, rank, session
	tableUnpinned    = 'x' // time accepted, session
	tableTallies     = 'y' // consumer
	tableTotals      = 'z' // 0
)

// stepRows is how many rows one step of a long operation handles, so that no
// transaction keeps the others waiting.
const stepRows = 250

// Clock is the time of a transaction, in milliseconds.
type Clock struct {
	Now    int64 // Unix time
	Uptime int64 // how long gateways have run on this data; no jump of the clock moves it
}

// Ledger is the ledger as one transaction sees it.
type Ledger struct {
	effects Effects
	tx      *store.Tx
	clock   Clock
	cache   *Cache
	catalog *Catalog

	sessions   shared[session, *session]
	tallies    shared[tally, *tally]
	progresses shared[progress, *progress]
	allTotals  shared[totals, *totals]
}

// Run gives fn the ledger in a transaction. If fn fails, so must the transaction.
func Run(tx *store.Tx, clock Clock, cache *Cache, fn func(*Ledger) error) (*Effects, error) {
	l := &Ledger{tx: tx, clock: clock, cache: cache}
	if err := fn(l); err != nil {
		return nil, err
	}
	l.sessions.save(tx, tableSessions)
	l.tallies.save(tx, tableTallies)
	l.progresses.save(tx, tableProgress)
	l.allTotals.save(tx, tableTotals)
	return &l.effects, nil
}

// Tx returns the transaction, for work that must commit with the ledger's.
func (l *Ledger) Tx() *store.Tx { return l.tx }

// Now returns the transaction's time.
func (l *Ledger) Now() int64 { return l.clock.Now }

// Effects are what a transaction did that matters outside the store. They
// hold only if it commits.
type Effects struct {
	Changes     []Change
	Diagnostics []api.Diagnostic
	DueAt       int64    // the earliest time that a claim began to wait for, or 0
	Catalog     *Catalog // the new catalog, if it changed
	JobsPending bool
}

// ChangeKind says what happened to a claim.
type ChangeKind uint8

// The kinds of change.
const (
	BecameReady   ChangeKind = iota // it can be leased
	BecameBacklog                   // it can be leased when nothing is ready
	Leased                          // or renewed
	LeaseEnded
)

// Change is one thing that happened to a claim.
type Change struct {
	Kind ChangeKind
	Offer
	ExpiresAt int64 // of a lease
	New       bool  // the transaction made the claim
}

// Offer is a claim and the token of its lane.
type Offer struct {
	Ref
	Lane string
}

func (l *Ledger) nextSerial(table byte) uint64 {
	return l.tx.Next(store.Table(tableSerials).Byte(table))
}

func (l *Ledger) lastSerial(table byte) uint64 {
	var last store.Counter
	l.tx.Load(store.Table(tableSerials).Byte(table), &last)
	return uint64(last)
}

// Rows that are seldom touched are kept as JSON.
func (l *Ledger) saveJSON(key store.Key, row any) {
	data, err := json.Marshal(row, api.Lenient)
	l.tx.Fail(err)
	l.tx.Set(key, data)
}

func (l *Ledger) decodeJSON(data []byte, row any) bool {
	if data == nil {
		return false
	}
	if err := json.Unmarshal(data, row); err != nil {
		l.tx.Fail(fmt.Errorf("%w: a %T row cannot be read", store.ErrDamaged, row))
	}
	return l.tx.Err() == nil
}

// need loads a row that another row names.
func (l *Ledger) need(key store.Key, row pack.Row) {
	if !l.tx.Load(key, row) {
		l.tx.Fail(fmt.Errorf("%w: the %T row %x is missing", store.ErrDamaged, row, []byte(key)))
	}
}

// Earliest returns the earlier of two times, of which 0 means never.
func Earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
