package store

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/cockroachdb/pebble/v2"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/pack"
)

// MaxTxBytes is the most that one update may write.
const MaxTxBytes = 64 << 20

// fewRows is how many rows are deleted one by one. Every read pays for a
// range deletion until it is compacted, so small ones are not worth it.
const fewRows = 512

var (
	errReadOnly = errors.New("write in a read-only transaction")
	errTxSize   = api.Errorf(api.CodeTooLarge, "the change is larger than %d MiB, the most that one transaction takes: split it", MaxTxBytes>>20)
)

// Tx is a consistent view of the rows and, in an update, a way to change
// them. It is valid only inside the function that it was given to.
//
// Its methods return no errors. The first failure is remembered, later reads
// find nothing, and Update or View returns that failure in place of whatever
// the function concluded.
type Tx struct {
	group   *group           // nil in a view
	view    *pebble.Iterator // nil in an update
	heaps   *heaps
	codec   pack.Codec
	written int
	err     error
}

// Get returns a row's value, or nil if there is none. The caller may keep it but not change it.
func (tx *Tx) Get(key Key) []byte {
	if tx.err != nil {
		return nil
	}
	var (
		value []byte
		err   error
	)
	if tx.group != nil {
		value, err = tx.group.get(key)
	} else {
		value, err = seek(tx.view, key)
	}
	tx.Fail(err)
	return value
}

// seek returns a copy of a row's value, or nil.
func seek(rows *pebble.Iterator, key Key) ([]byte, error) {
	value, err := lend(rows, key)
	return bytes.Clone(value), err
}

// lend is seek for a value that is valid only until the iterator moves.
func lend(rows *pebble.Iterator, key Key) ([]byte, error) {
	if !rows.SeekPrefixGE(key.Clone()) { // a copy, so that the caller's key can stay on its stack
		return nil, rows.Error()
	}
	value, err := rows.ValueAndErr()
	return present(value), err
}

// Set writes a row. It takes ownership of the value.
func (tx *Tx) Set(key Key, value []byte) { tx.write(key, present(value)) }

// Delete removes a row, if there is one.
func (tx *Tx) Delete(key Key) { tx.write(key, nil) }

// DeletePrefix removes every row under a prefix, at a cost that does not grow with their number.
func (tx *Tx) DeletePrefix(prefix Key) {
	deleted := 0
	for key := range tx.Scan(prefix) {
		if deleted++; deleted > fewRows && tx.mayWrite(len(prefix)) {
			tx.group.dropPrefix(prefix)
			return
		}
		tx.Delete(key)
	}
}

func (tx *Tx) write(key Key, value []byte) {
	if tx.mayWrite(len(key) + len(value)) {
		tx.group.set(key, value)
	}
}

func (tx *Tx) mayWrite(size int) bool {
	if tx.written += size; tx.group == nil {
		tx.Fail(errReadOnly)
	} else if tx.written > MaxTxBytes {
		tx.Fail(errTxSize)
	} else if size > 0 {
		tx.Fail(tx.group.refusal)
	}
	return tx.err == nil
}

// Load reads a row and reports whether it exists.
func (tx *Tx) Load(key Key, row pack.Row) bool {
	value := tx.Get(key)
	return value != nil && tx.Decode(value, row)
}

// Decode fills a row from a value that a scan gave, and fails the transaction if it cannot.
func (tx *Tx) Decode(value []byte, row pack.Row) bool {
	if err := tx.codec.Read(value, row); err != nil {
		tx.Fail(fmt.Errorf("%w: a %T row cannot be read", ErrDamaged, row))
	}
	return tx.err == nil
}

// Save writes a row.
func (tx *Tx) Save(key Key, row pack.Row) {
	if tx.mayWrite(0) {
		tx.group.scratch = tx.codec.Append(tx.group.scratch[:0], row)
		tx.Set(key, bytes.Clone(tx.group.scratch))
	}
}

// Counter is a row of one number.
type Counter uint64

// Fields implements pack.Row.
func (n *Counter) Fields(c *pack.Codec) { pack.Number(c, n) }

// Next adds one to the Counter under a key and returns it. The first is 1.
func (tx *Tx) Next(key Key) uint64 {
	var counter Counter
	tx.Load(key, &counter)
	counter++
	tx.Save(key, &counter)
	return uint64(counter)
}

// OnCommit arranges for fn to run once the update is durable and visible,
// before it returns. Hooks run one at a time in commit order, so they must not
// block or call Update. Later updates may have run already, or be running.
func (tx *Tx) OnCommit(fn func()) {
	if tx.mayWrite(0) {
		tx.group.hooks = append(tx.group.hooks, fn)
	}
}

// Expect says that the update has set off so many others, which are a moment away.
// A writer that was idle waits for them, so that one sync serves them all.
func (tx *Tx) Expect(updates int) {
	if tx.mayWrite(0) {
		tx.group.expected += updates
	}
}

// Fail dooms the transaction, unless err is nil.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// Err returns the failure that has doomed the transaction, if any.
func (tx *Tx) Err() error { return tx.err }

// run calls fn. A panic fails this transaction and spares the rest of its group.
func (tx *Tx) run(fn func(*Tx) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack())
		}
		if tx.err != nil {
			err = tx.err
		}
	}()
	return fn(tx)
}

// present tells an empty value from an absent one.
func present(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}
