package server

import (
	"reflect"
	"time"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/kv"
	"github.com/postlude-dev/postlude/ledger"
)

// reapAfter gives drains time to renew their claims after an outage, which is to cost no attempt.
const reapAfter = 5 * time.Second

// stateServer serves plugins' keyed stores, blob stores and ingress queues.
type stateServer struct {
	*Server
	reapFrom int64
	bells    bells
}

func (s *Server) stateRoutes() {
	state := &stateServer{Server: s, reapFrom: time.Now().Add(reapAfter).UnixMilli()}
	add := func(path, summary string, e endpoint, handler func(*call) error) {
		e.pattern, e.roles, e.summary, e.answer = "POST /v1/state/"+path, plugins, summary, reflect.TypeFor[api.StateAnswer]()
		s.handle(e, handler)
	}
	blobCall := reflect.TypeFor[api.BlobCall]()
	add("keyed/{method}", "Call a keyed store", endpoint{body: reflect.TypeFor[api.KeyedCall]()}, state.serve(api.KindKeyed))
	add("queue/{method}", "Call an ingress queue", endpoint{body: reflect.TypeFor[api.QueueCall]()}, state.serve(api.KindQueue))
	add("blob/{method}", "Call a blob store", endpoint{body: blobCall}, state.serve(api.KindBlob))
	add("blob/lookup", "Read a blob: the answer as one line, then its bytes", endpoint{body: blobCall, answerType: api.BlobStream}, state.download)
	for _, method := range []string{"register", "registerIfAbsent"} {
		add("blob/"+method, "Store a blob: send the call as one line, then its bytes", endpoint{body: blobCall, bodyType: api.BlobStream},
			func(c *call) error { return c.answer(state.upload(c, method)) })
	}
	s.handle(endpoint{
		pattern: "POST /v1/batch/state", roles: plugins, summary: "Make many state calls",
		body: reflect.TypeFor[api.Batch[api.StateCall]](), answer: reflect.TypeFor[api.BatchResults[api.StateAnswer]](),
	}, func(c *call) error { return c.answer(state.batch(c)) })
}

func (s *stateServer) serve(kind api.StateKind) func(*call) error {
	return func(c *call) error {
		request, err := readStateCall(c, kind, c.request.PathValue("method"))
		if err != nil {
			return err
		}
		run := s.transact
		if request.WaitMs > 0 {
			run = s.await
		}
		answer, err := run(c, request)
		return c.answer(answer.StateAnswer, err)
	}
}

func readStateCall(c *call, kind api.StateKind, method string) (*kv.Call, error) {
	body, err := c.readBody()
	if err != nil {
		return nil, err
	} else if len(body) == 0 {
		body = []byte("{}")
	}
	return kv.Parse(kind, method, body)
}

// transact makes a call in a transaction of its own.
func (s *stateServer) transact(c *call, request *kv.Call) (kv.Answer, error) {
	run := s.dispatch.View
	if request.Writes {
		run = s.dispatch.Update
	}
	return ask(c, run, func(l *ledger.Ledger) (kv.Answer, error) { return s.run(l, c, request) })
}

func (s *stateServer) run(l *ledger.Ledger, c *call, request *kv.Call) (kv.Answer, error) {
	owner, err := admitStateCall(l, c, request)
	if err != nil {
		return kv.Answer{}, err
	}
	if request.Wakes {
		l.Tx().OnCommit(func() { s.bells.ring(owner.ID) })
	}
	request.ReapFrom = s.reapFrom
	return request.Run(l.Tx(), owner, l.Now())
}

// admitStateCall finds the state that the token reaches, and checks the lease that the call rests on.
func admitStateCall(l *ledger.Ledger, c *call, request *kv.Call) (kv.Owner, error) {
	owner, err := l.State(c.token.Plugin)
	if err == nil && request.ClaimID != "" {
		err = l.CheckLease(c.token.Plugin, request.ClaimID)
	}
	return owner, err
}
