package transcript

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// eachRecord calls visit with each record of a file that is one session,
// whether they are its lines or the elements of its array.
func (f *File) eachRecord(text *bufio.Reader, visit func([]byte) error) error {
	if f.layout.lines {
		return eachLine(text, visit)
	}
	dec := newDecoder(text)
	if err := eachValue(dec, visit); err != nil {
		return explain(err)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("the file goes on after its array of messages, at byte %d: keep one session in it", dec.InputOffset())
	}
	return nil
}

// eachValue calls visit with each element of the array that comes next.
func eachValue(dec *jsontext.Decoder, visit func([]byte) error) error {
	return eachElement(dec, func() error {
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		return visit(value)
	})
}

// explain words a document's syntax error for the person who has to mend it.
func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the JSON is damaged at byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
	return err
}
