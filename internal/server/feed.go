package server

import (
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/postlude-dev/postlude/api"
)

// partingTime is how long a reader has to take the last lines of a feed that is ending.
const partingTime = time.Second

// source returns the lines that are ready, and a channel that says when to ask again.
type source[Line any] func() ([]Line, <-chan struct{}, error)

// feedRoute adds an endless answer of JSON lines. leave runs when it ends.
func feedRoute[Query, Line any](s *Server, pattern string, roles []api.TokenRole, summary string,
	open func(*call, Query) (next source[Line], leave func(), err error),
) {
	e := endpoint{pattern: pattern, roles: roles, summary: summary, query: reflect.TypeFor[Query](), answer: reflect.TypeFor[Line](), answerType: api.JSONLines}
	s.handle(e, func(c *call) error {
		var query Query
		if err := c.readQuery(&query); err != nil {
			return err
		}
		next, leave, err := open(c, query)
		if err != nil {
			return err
		}
		defer leave()
		return feed(s, c, next)
	})
}

func feed[Line any](s *Server, c *call, next source[Line]) error {
	ended, returned := make(chan struct{}), make(chan struct{})
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer close(returned)
	watcher.Go(func() {
		select {
		case <-c.ctx.Done():
		case <-s.dispatch.Draining():
		case <-returned:
			return
		}
		close(ended)
		// A reader that has stopped reading must not hold up a shutdown.
		_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(partingTime))
	})

	for {
		lines, more, err := next()
		if err == nil {
			err = sendLines(c, lines)
		}
		if err != nil {
			return err
		}
		select {
		case <-more:
		case <-time.After(keepAlive):
		case <-ended:
			return nil
		}
	}
}
