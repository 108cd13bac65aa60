package server

import (
	"sync"
	"time"

	"github.com/postlude-dev/postlude/kv"
)

// bells wakes the calls that wait on a plugin's ingress queues.
type bells struct{ byPlugin sync.Map }

// next returns a channel that the next ring closes.
func (b *bells) next(plugin string) <-chan struct{} {
	bell, _ := b.byPlugin.LoadOrStore(plugin, make(chan struct{}))
	return bell.(chan struct{})
}

func (b *bells) ring(plugin string) {
	if bell, listening := b.byPlugin.LoadAndDelete(plugin); listening {
		close(bell.(chan struct{}))
	}
}

// await makes a call again and again, until it has what it waits for or its time is up.
func (s *stateServer) await(c *call, request *kv.Call) (kv.Answer, error) {
	timeUp := time.After(time.Duration(request.WaitMs) * time.Millisecond)
	for {
		changed := s.bells.next(c.token.Plugin) // before looking, so that no change falls between
		answer, err := s.transact(c, request)
		if err != nil || !answer.Waiting {
			return answer, err
		}
		var due <-chan time.Time
		if answer.WakeAt != 0 {
			due = time.After(time.Until(time.UnixMilli(answer.WakeAt)))
		}
		select {
		case <-changed:
		case <-due:
		case <-timeUp:
			return answer, nil
		case <-s.dispatch.Draining():
			return answer, nil
		case <-c.ctx.Done():
			return answer, c.ctx.Err()
		}
	}
}
