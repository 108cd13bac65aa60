package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// rowWriter writes the form that snapshots and backups share: each key and each value behind its length.
type rowWriter struct {
	out   io.Writer
	frame []byte
}

func (w *rowWriter) write(key Key, value []byte) error {
	w.frame = appendRow(w.frame[:0], key, value)
	_, err := w.out.Write(w.frame)
	return err
}

func appendRow(frame []byte, key Key, value []byte) []byte {
	frame = append(binary.AppendUvarint(frame, uint64(len(key))), key...)
	return append(binary.AppendUvarint(frame, uint64(len(value))), value...)
}

// replicated yields every row that the journal carries. The position is left
// out: whoever loads the rows stores it last, as the sign that they are whole.
func replicated(tx *Tx) Rows {
	return func(yield func(Key, []byte) bool) {
		for key, value := range tx.Range(firstKey, endKey) {
			if key[0] != tablePosition && !yield(key, value) {
				return
			}
		}
	}
}

// readRows reads what a rowWriter wrote. The callee may keep each key and value.
func readRows(in io.Reader, each func(Key, []byte) error) error {
	buffered := bufio.NewReader(in)
	field := func() ([]byte, error) {
		size, err := binary.ReadUvarint(buffered)
		if err != nil {
			return nil, err
		} else if size > MaxTxBytes {
			return nil, ErrDamaged
		}
		data := make([]byte, size)
		_, err = io.ReadFull(buffered, data)
		return data, err
	}
	for {
		if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		key, err := field()
		if err != nil {
			return err
		} else if len(key) == 0 {
			return ErrDamaged
		}
		value, err := field()
		if err != nil {
			return err
		}
		if err := each(key, value); err != nil {
			return err
		}
	}
}
