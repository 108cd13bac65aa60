package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/ledger"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
)

// endpoint declares a route, for both the mux and the OpenAPI document.
type endpoint struct {
	pattern string
	roles   []api.TokenRole
	summary string

	query, body, answer  reflect.Type // nil where there is none
	bodyType, answerType string       // JSON unless set
}

// none is the input of a route that takes nothing.
type none struct{}

// call is an authenticated request.
type call struct {
	ctx     context.Context // ends when the caller hangs up or its token is revoked
	request *http.Request
	writer  http.ResponseWriter
	token   api.Token
	pattern string

	streaming bool // the answer has begun
}

// handle adds a route whose handler reads and writes for itself.
func (s *Server) handle(e endpoint, handler func(*call) error) {
	s.endpoints = append(s.endpoints, e)
	s.mux.HandleFunc(e.pattern, func(w http.ResponseWriter, r *http.Request) {
		c := &call{ctx: r.Context(), request: r, writer: w, pattern: e.pattern}
		release, err := s.authenticate(c, e.roles)
		if err == nil {
			defer release()
			err = s.admitted(c, handler)
		}
		if err != nil {
			s.refuse(c, err)
		}
	})
}

// route adds a route that takes In, from the body of a POST or PATCH and else
// from the query, and answers Out as JSON.
func route[In, Out any](s *Server, pattern string, roles []api.TokenRole, summary string, handler func(*call, *In) (Out, error)) {
	e := endpoint{pattern: pattern, roles: roles, summary: summary, answer: reflect.TypeFor[Out]()}
	read := (*call).readQuery
	if strings.HasPrefix(pattern, http.MethodPost) || strings.HasPrefix(pattern, http.MethodPatch) {
		e.body, read = reflect.TypeFor[In](), (*call).readJSON
	} else {
		e.query = reflect.TypeFor[In]()
	}
	s.handle(e, func(c *call) error {
		in := new(In)
		if err := read(c, in); err != nil {
			return err
		}
		return c.answer(handler(c, in))
	})
}

// onLedger is a handler that is one transaction. viewing and updating turn it into one for route.
type onLedger[In, Out any] func(*ledger.Ledger, *call, *In) (Out, error)

func viewing[In, Out any](s *Server, handler onLedger[In, Out]) func(*call, *In) (Out, error) {
	return within(s.dispatch.View, handler)
}

func updating[In, Out any](s *Server, handler onLedger[In, Out]) func(*call, *In) (Out, error) {
	return within(s.dispatch.Update, handler)
}

type transact = func(context.Context, func(*ledger.Ledger) error) error

func within[In, Out any](run transact, handler onLedger[In, Out]) func(*call, *In) (Out, error) {
	return func(c *call, in *In) (Out, error) {
		return ask(c, run, func(l *ledger.Ledger) (Out, error) { return handler(l, c, in) })
	}
}

// ask runs a transaction that has a result.
func ask[Out any](c *call, run transact, fn func(*ledger.Ledger) (Out, error)) (out Out, err error) {
	err = run(c.ctx, func(l *ledger.Ledger) (err error) {
		out, err = fn(l)
		return err
	})
	return out, err
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func takeBuffer() *bytes.Buffer {
	buffer := buffers.Get().(*bytes.Buffer)
	buffer.Reset()
	return buffer
}

// answer writes a handler's result as JSON, or passes its error on.
func (c *call) answer(out any, err error) error {
	if err != nil {
		return err
	}
	return c.answerWith(jsonType, func(body *bytes.Buffer) error {
		defer body.WriteByte('\n')
		return json.MarshalWrite(body, out, api.Lenient)
	})
}

// answerWith sends what write writes, unless it fails.
func (c *call) answerWith(contentType string, write func(*bytes.Buffer) error) error {
	body := takeBuffer()
	defer buffers.Put(body)
	if err := write(body); err != nil {
		return err
	}
	c.writer.Header().Set("Content-Type", contentType)
	c.writer.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	_, _ = c.writer.Write(body.Bytes()) // the caller has hung up
	return nil
}

// stream returns the body of a long answer. Until its first byte, an error
// can still be answered as one; after that, an error cuts the connection.
func (c *call) stream(contentType string) io.Writer {
	c.writer.Header().Set("Content-Type", contentType)
	return streamWriter{c}
}

type streamWriter struct{ *call }

func (w streamWriter) Write(p []byte) (int, error) {
	w.streaming = true
	n, err := w.writer.Write(p)
	if err != nil {
		return n, errHungUp
	}
	return n, nil
}

var errHungUp = api.Errorf(api.CodeUnavailable, "the caller hung up")
