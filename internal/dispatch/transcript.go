package dispatch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

func selects(span ledger.Span, index int, view api.View, m mark) bool {
	return index >= span.Skip && index < span.Skip+span.Take && (view != api.ViewConversation || m.spoken())
}

// packedEntries returns a view of some small spans. It gives up on entries that
// are not packed, and on content that is gone or damaged.
func (d *Dispatcher) packedEntries(tx *store.Tx, spans []ledger.Span, view api.View) (entries [][]byte, ok bool) {
	for _, span := range spans {
		stored, err := d.Store.Recall(tx, span.Content)
		if err != nil {
			return nil, false
		}
		entries = slices.Grow(entries, span.Take)
		for index := range span.Skip + span.Take {
			m, entry, rest := cutPacked(stored)
			if stored = rest; entry == nil {
				return nil, false
			} else if selects(span, index, view, m) {
				entries = append(entries, entry)
			}
		}
	}
	return entries, len(spans) > 0
}

// WriteTranscript streams a view of some spans as JSON lines, in memory that
// does not depend on their size.
func (d *Dispatcher) WriteTranscript(ctx context.Context, out io.Writer, spans []ledger.Span, view api.View) error {
	for _, span := range spans {
		if err := d.writeSpan(ctx, out, span, view); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dispatcher) writeSpan(ctx context.Context, out io.Writer, span ledger.Span, view api.View) error {
	var source store.Source
	if err := d.Store.Peek(func(tx *store.Tx) error { source = tx.Source(span.Content); return nil }); err != nil {
		return err
	}
	content := d.Store.Read(ctx, source)
	defer content.Close()

	records := bufio.NewReaderSize(content, int(min(span.Content.Size, 64<<10)))
	for index := range span.Skip + span.Take {
		m, err := records.ReadByte()
		if err == nil && selects(span, index, view, mark(m)) {
			err = mark(m).copyAsJSON(out, records)
		} else if err == nil {
			err = mark(m).copyAsJSON(io.Discard, records)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%w: a transcript ends early", store.ErrDamaged)
		} else if err != nil {
			return err
		}
	}
	return nil
}
