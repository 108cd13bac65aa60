package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/internal/auth"
	"github.com/postlude-dev/postlude/internal/pause"
	"github.com/postlude-dev/postlude/internal/server"
)

// A gateway asks the writer to accept its admin token. Being on the broker is its credential.
const (
	enrolTopic    = "enrol"
	enrolAccepted = "accepted"
	enrolRevoked  = "revoked"
)

const maxEnrolWait = 30 * time.Second

type enrolment struct {
	Node string
	Hash auth.Hash
}

// enrol makes this gateway's admin token valid. The file is written first, so
// that no crash leaves a valid token that nobody has.
func (n *Node) enrol(ctx context.Context) error {
	if token := n.opts.AdminToken; token != "" {
		if err := n.offerToken(ctx, token); !errors.Is(err, auth.ErrRevoked) {
			return err
		}
		return fmt.Errorf("POSTLUDE_ADMIN_TOKEN: %w", auth.ErrRevoked)
	}
	token, err := n.dir.ReadAdminToken()
	if err != nil {
		return err
	}
	if token != "" {
		if err := n.offerToken(ctx, token); !errors.Is(err, auth.ErrRevoked) {
			return err
		}
	}
	token = auth.NewSecret()
	if err := n.dir.WriteAdminToken(token); err != nil {
		return err
	}
	return n.offerToken(ctx, token)
}

// offerToken waits for a writer.
func (n *Node) offerToken(ctx context.Context, token string) error {
	request, err := json.Marshal(enrolment{n.name, auth.HashOf(token)})
	if err != nil {
		return err
	}
	patience := handoverWait
	for wait := time.Millisecond; pause.For(ctx, wait); wait = min(wait+time.Millisecond, handoverPoll) {
		c := n.core.Load()
		if c == nil || c.term.Load() == nil && !c.store.Heard().Alive() {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, patience)
		answer, err := c.broker.Call(asking, enrolTopic, request)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			// A slow writer still works through the requests that were given up, so the next wait must outlast them all.
			patience = min(4*patience, maxEnrolWait)
		}
		switch string(answer) {
		case enrolAccepted:
			n.adminToken = token
			return nil
		case enrolRevoked:
			return auth.ErrRevoked
		}
	}
	return ctx.Err()
}

func answerEnrolment(ctx context.Context, api *server.Server, request []byte) []byte {
	var e enrolment
	err := json.Unmarshal(request, &e)
	if err == nil {
		err = api.Enrol(ctx, e.Node, e.Hash)
	}
	switch {
	case err == nil:
		return []byte(enrolAccepted)
	case errors.Is(err, auth.ErrRevoked):
		return []byte(enrolRevoked)
	}
	return nil
}
