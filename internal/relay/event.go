package relay

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/lanes"
	"github.com/postlude-dev/postlude/ledger"
)

// Addressed is an event, and who may hear it.
type Addressed struct {
	event    *api.Event
	audience ledger.Audience
	catalog  *ledger.Catalog
}

// Address checks a host's event, fills in its defaults and finds its audience.
func Address(l *ledger.Ledger, e *api.HostEvent) (Addressed, error) {
	var (
		a   = Addressed{event: &api.Event{Agent: e.Agent, Transcript: e.Transcript}, catalog: l.Catalog()}
		err error
	)
	switch {
	case (e.Agent == nil) == (e.Transcript == nil):
		err = api.Invalidf("an event has either agent or transcript")
	case len(e.Scopes) > api.MaxScopes:
		err = api.Errorf(api.CodeTooLarge, "scopes has %d items, and the limit is %d", len(e.Scopes), api.MaxScopes)
	case e.Agent != nil:
		a.event.Type, a.audience = api.EventAgent, l.AudienceOf(e.Agent.SessionID, e.Agent.SessionKey, e.Visibility)
		err = cleanAgentEvent(e.Agent, l.Now())
	default:
		a.event.Type, a.audience = api.EventTranscript, l.AudienceOf(e.Transcript.SessionID, e.Transcript.SessionKey, e.Visibility)
		err = cleanUpdate(e.Transcript)
	}
	return a, err
}

func cleanAgentEvent(e *api.AgentEvent, now int64) error {
	if e.Time, e.AgentID = cmp.Or(e.Time, now), cmp.Or(e.AgentID, lanes.AgentOf(e.SessionKey)); e.Data == nil {
		e.Data = jsontext.Value("{}")
	}
	if e.RunID == "" || e.Stream == "" || e.Data.Kind() != '{' {
		return api.Invalidf("an agent event needs a runId, a stream, and data that is an object")
	}
	return cmp.Or(checkPayload(e.Data), api.CheckAmount("seq", e.Seq), checkLengths(e.RunID, e.Stream, e.AgentID, e.SessionID, e.SessionKey))
}

func cleanUpdate(u *api.TranscriptUpdate) error {
	if u.AgentID = cmp.Or(u.AgentID, lanes.AgentOf(u.SessionKey)); u.SessionID == "" || u.Revision != 0 {
		return api.Invalidf("a transcript update needs a sessionId, and takes no revision")
	}
	err := cmp.Or(checkPayload(u.Message), api.CheckAmount("messageSeq", int64(u.MessageSeq)), checkLengths(u.RunID, u.MessageID, u.AgentID, u.SessionID, u.SessionKey))
	if err != nil || u.Message.Kind() != '{' {
		return err
	}
	// What a host keeps to replay a message to its model's provider is not for plugins.
	var message struct {
		Replay jsontext.Value `json:"providerReplay"`
		Rest   jsontext.Value `json:",embed"`
	}
	if err = json.Unmarshal(u.Message, &message, api.Lenient); message.Replay != nil {
		u.Message = message.Rest
	}
	return err
}

func checkPayload(payload jsontext.Value) error {
	if len(payload) > api.MaxEventBytes {
		return api.Errorf(api.CodeTooLarge, "the event carries %d bytes, and the limit is %d", len(payload), api.MaxEventBytes)
	}
	return nil
}

// runsRemembered is the least number of other runs that pass before a quiet one's count starts again.
const runsRemembered = 10_000

// runCounter numbers the events of each run, in bounded memory.
type runCounter struct{ recent, older map[string]int64 }

func (c *runCounter) number(e *api.AgentEvent) {
	e.Seq = cmp.Or(e.Seq, cmp.Or(c.recent[e.RunID], c.older[e.RunID])+1)
	if c.recent == nil || len(c.recent) >= runsRemembered {
		c.recent, c.older = map[string]int64{}, c.recent
	}
	c.recent[e.RunID] = e.Seq
}
