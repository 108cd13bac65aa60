package dispatch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

// A stored transcript is one line for each entry: a mark, then its JSON. The
// mark lets a view be served without parsing.
const (
	markSpoken = 's' // in the conversation view
	markOther  = 'o'
)

func selects(span ledger.Span, index int, view api.View, mark byte) bool {
	return index >= span.Skip && index < span.Skip+span.Take && (view != api.ViewConversation || mark == markSpoken)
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

	lines := bufio.NewReaderSize(content, int(min(span.Content.Size, 64<<10)))
	for index := range span.Skip + span.Take {
		mark, err := lines.ReadByte()
		if err == nil && selects(span, index, view, mark) {
			err = copyLine(out, lines)
		} else if err == nil {
			err = copyLine(io.Discard, lines)
		}
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%w: a transcript ends early", store.ErrDamaged)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func copyLine(out io.Writer, lines *bufio.Reader) error {
	for {
		part, readErr := lines.ReadSlice('\n')
		if _, err := out.Write(part); err != nil {
			return err
		}
		if !errors.Is(readErr, bufio.ErrBufferFull) {
			return readErr
		}
	}
}
