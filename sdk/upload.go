package sdk

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

var (
	errUploadAborted = errors.New("the upload was aborted")
	errUploadOver    = errors.New("the gateway has stopped reading")
)

// StreamSession hands over a session of any size, holding one entry at a time.
//
// It waits for a gateway as other calls do, but reads entries only once: after
// that, a failure is the caller's to retry, which is safe. An error from
// entries is returned as it is, and nothing is stored. trailer may be nil; it
// is called after the last entry, and its Outcome and EndedAt, where set,
// replace the header's.
func (c *Client) StreamSession(ctx context.Context, header api.SessionHeader, entries iter.Seq2[api.Entry, error], trailer func() api.SessionHeader) (api.SessionEnded, error) {
	u := upload{header: header, entries: entries, trailer: trailer}
	var final error
	err := c.retry(ctx, true, func(gateway int) error {
		err := u.send(ctx, c, gateway)
		if u.begun {
			final, err = err, nil
		}
		return err
	})
	return u.ended, cmp.Or(err, final)
}

// upload is a session on its way out.
type upload struct {
	header  api.SessionHeader
	entries iter.Seq2[api.Entry, error]
	trailer func() api.SessionHeader

	begun bool // entries has been called
	ended api.SessionEnded
}

// send writes the body in the caller's goroutine, so that entries runs there.
func (u *upload) send(ctx context.Context, c *Client, gateway int) (err error) {
	body, w := io.Pipe()
	answered := make(chan error)
	go func() {
		var err error
		// The transport must not close the pipe: writers are to see errUploadOver.
		u.ended, err = exchange[api.SessionEnded](ctx, c, gateway, post(sessionsPath, io.NopCloser(body)).slow())
		body.CloseWithError(errUploadOver)
		answered <- err
	}()
	defer func() {
		w.CloseWithError(errUploadAborted) // has no effect after a whole body
		if answer := <-answered; err == nil || errors.Is(err, errUploadOver) {
			err = answer
		}
	}()
	if err := u.write(w); err != nil {
		return err
	}
	return w.Close()
}

func (u *upload) write(pipe io.Writer) error {
	header := u.header
	header.Outcome, header.EndedAt = "", 0
	opening, err := encode(header)
	if err != nil {
		return err
	}
	// This write returns once a gateway asks for the body.
	if _, err := pipe.Write(append(opening[:len(opening)-1], `,"entries":[`...)); err != nil {
		return err
	}
	u.begun = true

	w := bufio.NewWriterSize(pipe, 64<<10) // keeps its first error for later writes and Flush
	separator := ""
	for entry, err := range u.entries {
		if err != nil {
			return err
		}
		_, _ = w.WriteString(separator)
		if err := json.MarshalWrite(w, &entry, api.Lenient); errors.Is(err, errUploadOver) {
			return err
		} else if err != nil {
			return unencodable(err)
		}
		separator = ","
	}

	closing, err := encode(u.ending())
	if err != nil {
		return err
	}
	_ = w.WriteByte(']')
	if len(closing) > len("{}") {
		_ = w.WriteByte(',')
	}
	_, _ = w.Write(closing[1:])
	return w.Flush()
}

// ending returns the members that follow the entries.
func (u *upload) ending() any {
	var last api.SessionHeader
	if u.trailer != nil {
		last = u.trailer()
	}
	return struct {
		Outcome api.Outcome `json:"outcome,omitzero"`
		EndedAt int64       `json:"endedAt,omitzero"`
	}{cmp.Or(last.Outcome, u.header.Outcome), cmp.Or(last.EndedAt, u.header.EndedAt)}
}
