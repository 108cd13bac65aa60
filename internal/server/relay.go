package server

import (
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/internal/relay"
	"github.com/postlude-dev/postlude/ledger"
)

// Of these, only a plugin is held to its lanes.
var hostsAndPlugins = []api.TokenRole{api.TokenPlugin, api.TokenHost, api.TokenAdmin}

func (s *Server) relayRoutes() {
	s.systemEventRoutes()
	s.heartbeatRoutes(relay.NewPacemaker())
	s.handle(endpoint{
		pattern: "POST /v1/batch/events", roles: hosts, summary: "Publish agent events and transcript updates",
		body: reflect.TypeFor[api.Batch[api.HostEvent]](), answer: reflect.TypeFor[api.BatchResults[api.Published]](),
	}, func(c *call) error { return c.answer(s.publish(c)) })
	feedRoute(s, "GET /v1/events", plugins, "Follow agent events and transcript updates", func(c *call, query api.EventQuery) (source[*api.Event], func(), error) {
		subscriber, leave, err := s.events.Subscribe(c.token.Plugin, query)
		if err != nil {
			return nil, nil, err
		}
		return subscriber.Take, leave, nil
	})
}

func (s *Server) systemEventRoutes() {
	route(s, "POST /v1/system-events", hostsAndPlugins, "Leave a note for a session's next turn", updating(s, leaveNote))
	batchRoute[api.SystemEventRequest](s, "POST /v1/batch/system-events", hostsAndPlugins, "Leave many notes",
		func(c *call, body jsontext.Value) (step[api.SystemEventQueued], func(), error) {
			request := new(api.SystemEventRequest)
			return func(l *ledger.Ledger) (api.SystemEventQueued, error) { return leaveNote(l, c, request) }, nil, decode(body, request)
		})
	route(s, "GET /v1/system-events", hostsAndPlugins, "Read a session's notes",
		viewing(s, func(l *ledger.Ledger, c *call, target *api.Target) (api.SystemEvents, error) {
			inbox, err := relay.OpenInbox(l, c.token.Plugin, *target)
			if err != nil {
				return api.SystemEvents{}, err
			}
			return inbox.Peek(), nil
		}))
	route(s, "POST /v1/system-events/drain", hostsAndPlugins, "Take a session's notes",
		updating(s, func(l *ledger.Ledger, c *call, drain *api.SystemEventDrain) (api.SystemEvents, error) {
			inbox, err := relay.OpenInbox(l, c.token.Plugin, drain.Target)
			if err != nil {
				return api.SystemEvents{}, err
			}
			return inbox.Drain(drain.IDs), nil
		}))
}

func leaveNote(l *ledger.Ledger, c *call, request *api.SystemEventRequest) (answer api.SystemEventQueued, _ error) {
	inbox, err := relay.OpenInbox(l, c.token.Plugin, request.Target)
	if err == nil {
		answer.Queued, err = inbox.Enqueue(request.SystemNote, request.Replace)
	}
	return answer, err
}

func (s *Server) heartbeatRoutes(pacemaker *relay.Pacemaker) {
	resolve := viewing(s, func(l *ledger.Ledger, c *call, named *api.Target) (api.Target, error) {
		return relay.Resolve(l.Catalog(), c.token.Plugin, *named)
	})
	route(s, "POST /v1/heartbeats", hostsAndPlugins, "Ask for a heartbeat", func(c *call, request *api.WakeRequest) (_ struct{}, err error) {
		if request.Target, err = resolve(c, &request.Target); err == nil {
			err = pacemaker.Request(c.token.Plugin, *request)
		}
		return struct{}{}, err
	})
	route(s, "POST /v1/heartbeats/run", hostsAndPlugins, "Run a heartbeat now, and wait for its result", func(c *call, wake *api.Wake) (result api.HeartbeatResult, err error) {
		if wake.Target, err = resolve(c, &wake.Target); err != nil {
			return result, err
		}
		return pacemaker.RunOnce(c.ctx, c.token.Plugin, *wake)
	})
	feedRoute(s, "GET /v1/heartbeats", hosts, "Be given the heartbeats to run", func(_ *call, query api.HeartbeatQuery) (source[api.Heartbeat], func(), error) {
		if err := api.CheckAmount("everyMs", query.EveryMs); err != nil {
			return nil, nil, err
		}
		host, leave := pacemaker.Subscribe(query)
		return host.Take, leave, nil
	})
	route(s, "POST /v1/heartbeats/{id}/result", hosts, "Say how a heartbeat went", func(c *call, result *api.HeartbeatResult) (struct{}, error) {
		return struct{}{}, pacemaker.Report(c.id(), *result)
	})
}

// publish hands out a batch's events in order. A bad one fails alone.
func (s *Server) publish(c *call) (answer api.BatchResults[api.Published], _ error) {
	calls, err := readCalls[jsontext.Value](c)
	if err != nil {
		return answer, err
	}
	addressed, steps := make([]relay.Addressed, len(calls)), make([]func(*ledger.Ledger) error, len(calls))
	for i, body := range calls {
		steps[i] = func(l *ledger.Ledger) (err error) {
			var event api.HostEvent
			if err = decode(body, &event); err == nil {
				addressed[i], err = relay.Address(l, &event)
			}
			return err
		}
	}
	answer.Results = make([]api.Result[api.Published], len(calls))
	for i, err := range s.viewEach(c.ctx, steps) {
		if err != nil {
			answer.Results[i].Error = s.problem(c, err)
		} else {
			answer.Results[i].Answer.Subscribers = s.events.Publish(addressed[i])
		}
	}
	return answer, nil
}

// announced is the step that ends a received session, and tells subscribers of a new revision.
func (s *Server) announced(sink *entrySink) step[api.SessionEnded] {
	return func(l *ledger.Ledger) (api.SessionEnded, error) {
		ended, err := sink.intake.End(l)
		if err == nil && !ended.Duplicate && !sink.storeOnly {
			s.events.Announce(l, ended.SessionID)
		}
		return ended, err
	}
}
