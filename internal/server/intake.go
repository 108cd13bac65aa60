package server

import (
	"bufio"
	"bytes"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/dispatch"
	"github.com/postlude-dev/postlude/pack"
)

// sessionBody is an api.Session whose entries go to the store as they are decoded.
type sessionBody struct {
	api.SessionHeader
	Entries entrySink `json:"entries"`
}

// unpack reads a call of an api.Packed batch.
func (body *sessionBody) unpack(call []byte) error {
	sink := &body.Entries
	for frame, err := range pack.Frames(call) {
		switch {
		case err != nil:
		case sink.intake == nil:
			if err = json.Unmarshal(frame, &body.SessionHeader, strict); err == nil {
				sink.intake, sink.failure = sink.begin()
			}
		default:
			if err = sink.intake.Unpack(frame); err == nil {
				sink.failure = sink.intake.Add()
			}
		}
		if err != nil || sink.failure != nil {
			return err
		}
	}
	return nil
}

type entrySink struct {
	begin   func() (*dispatch.Intake, error)
	intake  *dispatch.Intake
	meter   meter
	failure error // of ours, as opposed to the JSON's

	storeOnly bool
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (sink *entrySink) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if start, err := decoder.ReadToken(); err != nil {
		return err
	} else if start.Kind() != '[' {
		return api.Invalidf("entries must be an array")
	}
	sink.intake, sink.failure = sink.begin()
	for sink.failure == nil {
		if sink.meter.allow(api.MaxEntryBytes, "an entry"); decoder.PeekKind() == ']' {
			sink.meter.allow(api.MaxBodyBytes, "what follows the entries")
			_, err := decoder.ReadToken()
			return err
		}
		if err := sink.intake.Read(decoder); err != nil {
			return err
		}
		sink.failure = sink.intake.Add()
	}
	return sink.failure
}

// meter bounds how much of a stream one value may take, and so the decoder's memory.
type meter struct {
	io.Reader
	left, limit int64
	what        string
}

func (m *meter) allow(limit int64, what string) { m.left, m.limit, m.what = limit, limit, what }

func (m *meter) Read(p []byte) (int, error) {
	if m.left <= 0 {
		return 0, tooLarge(m.what, m.limit)
	}
	n, err := m.Reader.Read(p[:min(int64(len(p)), m.left)])
	m.left -= int64(n)
	return n, err
}

// receive decodes a session and stores its text. Close the sink, whatever the result.
func (s *Server) receive(c *call, unmarshal func(*sessionBody) error) (*entrySink, error) {
	body := new(sessionBody)
	sink := &body.Entries
	sink.begin = func() (*dispatch.Intake, error) { return s.dispatch.Receive(c.ctx, &body.SessionHeader) }
	switch err := unmarshal(body); {
	case sink.failure != nil:
		return sink, sink.failure
	case err != nil:
		return sink, explain(err)
	case sink.intake == nil:
		return sink, api.Invalidf("entries is required")
	}
	sink.storeOnly = body.StoreOnly
	return sink, sink.intake.Finish(body.SessionHeader)
}

func (sink *entrySink) close() {
	if sink.intake != nil {
		sink.intake.Close()
	}
}

func (s *Server) endSession(c *call) error {
	limited, err := c.limitedBody(api.MaxTranscriptBytes)
	if err != nil {
		return err
	}
	stream := bufio.NewReader(limited)
	if start, _ := stream.Peek(len(byteOrderMark)); bytes.Equal(start, byteOrderMark) {
		_, _ = stream.Discard(len(start)) // they are buffered
	}
	sink, err := s.receive(c, func(body *sessionBody) error {
		m := &body.Entries.meter
		m.Reader = stream
		m.allow(api.MaxBodyBytes, "what precedes the entries")
		return json.UnmarshalRead(m, body, strict)
	})
	defer sink.close()
	if err != nil {
		return err
	}
	return c.answer(ask(c, s.dispatch.Update, s.announced(sink)))
}

func (s *Server) prepareSession(c *call, session jsontext.Value) (step[api.SessionEnded], func(), error) {
	sink, err := s.receive(c, func(body *sessionBody) error {
		if c.sends(api.Packed) {
			return body.unpack(session)
		}
		return json.Unmarshal(session, body, strict)
	})
	if err != nil {
		return nil, sink.close, err
	}
	return s.announced(sink), sink.close, nil
}
