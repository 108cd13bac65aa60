package server

import (
	"io"
	"reflect"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/ledger"
	"github.com/postlude-dev/postlude/store"
)

const backupType = "application/octet-stream"

func (s *Server) backupRoutes() {
	s.handle(endpoint{pattern: "GET /v1/backup", roles: admins, summary: "Download a backup", answerType: backupType}, func(c *call) error {
		return s.dispatch.Store.Backup(c.ctx, c.stream(backupType), kv.OmitTransient())
	})
	s.handle(endpoint{
		pattern: "POST /v1/restore", roles: admins, summary: "Restore a backup into an empty deployment",
		bodyType: backupType, answer: reflect.TypeFor[api.Restored](),
	}, s.restore)
}

func (s *Server) restore(c *call) error {
	body := &counted{Reader: c.request.Body}
	err := s.dispatch.Store.Restore(c.ctx, body, func(tx *store.Tx) error {
		_, err := ledger.Run(tx, ledger.Clock{}, new(ledger.Cache), requireEmpty)
		return err
	})
	return c.answer(api.Restored{Bytes: body.bytes}, err)
}

func requireEmpty(l *ledger.Ledger) error {
	if sessions, plugins := l.Status().Sessions, len(l.Plugins().Plugins); sessions > 0 || plugins > 0 {
		return api.Errorf(api.CodeConflict, "a restore would replace the %d sessions and %d plugins that are here: restore into a new deployment", sessions, plugins)
	}
	return nil
}

type counted struct {
	io.Reader
	bytes int64
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}
