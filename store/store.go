// Package store keeps rows in Pebble, with a JetStream stream as its
// write-ahead log.
//
// One gateway at a time is the Writer. It runs the waiting updates in order,
// appends their combined changes to the journal as one group, and only then
// applies them and answers. The journal carries results, not commands, so
// nothing that an update does has to be deterministic. Pebble itself is never
// synced: whatever it loses is applied again from the journal or a snapshot.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/broker"
	"github.com/postlude-dev/postlude/pack"
)

// ErrDamaged marks stored bytes that cannot be what was written.
var ErrDamaged = errors.New("stored data is damaged")

// ErrIncompatible marks a journal that this Pebble or this program cannot follow.
var ErrIncompatible = errors.New("the journal does not fit this gateway")

// flushEvery bounds how many records a restart must apply again.
const flushEvery = 20_000

// Options configure a Store.
type Options struct {
	Dir    string // Pebble's folder
	Name   string // of this gateway
	Broker *broker.Broker
	Logger hclog.Logger
	FS     vfs.FS // nil for the real disk
}

// journal is what the store needs of broker.Journal.
type journal interface {
	Append(ctx context.Context, last uint64, record []byte) error
	Record(ctx context.Context, sequence uint64) ([]byte, error)
	Bounds(ctx context.Context) (first, last uint64, err error)
	Read(ctx context.Context, from uint64, each func(sequence uint64, record []byte) error) error
	Trim(ctx context.Context, keepFrom uint64) error
	MaxRecordBytes() int
}

// Store is one gateway's copy of the rows.
type Store struct {
	db      *pebble.DB
	broker  *broker.Broker
	journal journal
	log     hclog.Logger
	name    string

	// These belong to whoever runs: Lead, or then the Writer.
	tip        position // the last record seen, which may be part of a group
	unfinished []byte   // the parts of that group
	encoded    []byte   // the last record appended
	watermark  *watermark

	appendDeadline time.Duration
	disk           disk
	heaps          heaps
	heard          atomic.Pointer[Heard]
}

// Open opens Pebble. The rows are current only once Lead returns.
func Open(opts Options) (*Store, error) {
	options := pebbleOptions(opts)
	db, err := pebble.Open(opts.Dir, options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w (with the gateway stopped, delete that folder; it is rebuilt from the journal)", opts.Dir, err)
	}
	s := &Store{db: db, broker: opts.Broker, journal: opts.Broker.Journal, log: opts.Logger, name: opts.Name, appendDeadline: 15 * time.Second}
	s.disk = disk{fs: options.FS, dir: opts.Dir}
	s.heard.Store(new(Heard))
	if s.watermark, err = openWatermark(options.FS, opts.Dir); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func pebbleOptions(opts Options) *pebble.Options {
	options := &pebble.Options{
		FS:                          cmp.Or(opts.FS, vfs.Default),
		Logger:                      pebbleLog{opts.Logger.Named("pebble")},
		FormatMajorVersion:          pebble.FormatValueSeparation,
		DisableWAL:                  true,
		CacheSize:                   144 << 20, // memtables count against it
		MemTableSize:                32 << 20,
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       24, // a claim is rewritten twice in its life, and most lives are short
		L0StopWritesThreshold:       96,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // the levels below inherit it
	// A flush is mostly content that is compressed already, and rows that will soon be replaced.
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	options.Levels[1].Compression = func() *sstable.CompressionProfile { return sstable.FastestCompression }
	options.Experimental.TombstoneDenseCompactionThreshold = -1 // see heaps
	options.Experimental.SpanPolicyFunc = filesByTable
	options.Levels[0].BlockSize = 16 << 10
	return options
}

// filesByTable gives each table files of its own. The keys of the large tables
// only rise, so their files then overlap nothing, and compactions leave them alone.
func filesByTable(first []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if len(first) > 0 && first[0] < endKey[0] {
		end = Table(first[0]).End()
	}
	return pebble.SpanPolicy{}, end, nil
}

// Close flushes and closes Pebble. Any Writer must have been closed.
func (s *Store) Close() error {
	// The flush only saves the next start some work, and on a full disk it would never end.
	if !s.hasRoom() {
		return errors.Join(s.db.Close(), s.watermark.file.Close())
	}
	return errors.Join(s.db.Flush(), s.db.Close(), s.watermark.file.Close())
}

func (s *Store) hasRoom() bool { return s.disk.check(floorBytes) == nil }

// view reads through an iterator. A Pebble snapshot would serve too, but it
// makes compactions keep deleted rows, which Scrub promises are gone.
func (s *Store) view(fn func(*Tx) error) error {
	iterator, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	tx := Tx{view: iterator, heaps: &s.heaps}
	err = tx.run(fn)
	if closeErr := iterator.Close(); err == nil {
		return closeErr
	}
	return err
}

func appliedPosition(tx *Tx) position {
	applied := origin
	tx.Load(Table(tablePosition), &applied)
	return applied
}

// apply commits a group that ends at the tip, together with that position.
func (s *Store) apply(batch *pebble.Batch) error {
	if err := batch.Set(Table(tablePosition), pack.Encode(&s.tip), nil); err != nil {
		return err
	}
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	s.watermark.raise(s.tip.Sequence)
	if s.tip.Sequence%flushEvery == 0 {
		_, err := s.db.AsyncFlush()
		return err
	}
	return nil
}

type pebbleLog struct{ hclog.Logger }

func (l pebbleLog) Infof(format string, args ...any)  { l.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLog) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return: Pebble calls it when it cannot go on safely.
func (l pebbleLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf("pebble: "+format, args...)) }
