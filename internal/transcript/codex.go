package transcript

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

type codexRecord struct {
	Type       string        `json:"type"`
	Timestamp  loose         `json:"timestamp"`
	RecordType string        `json:"record_type"`
	Payload    *codexPayload `json:"payload"`
}

type codexPayload struct {
	message
	Timestamp loose `json:"timestamp"`
	ForkedID  loose `json:"forked_from_id"`
	ParentID  loose `json:"parent_thread_id"`
	Source    loose `json:"source"`
	Dir       loose `json:"cwd"`
	Model     loose `json:"model"`
	TurnID    loose `json:"turn_id"`
	StartedAt loose `json:"started_at"`
	Message   loose `json:"message"`
	Error     loose `json:"error"`
	Item      struct {
		Type    string  `json:"type"`
		Content content `json:"content"`
	} `json:"item"`
}

var (
	codexTypes = setOf("session_meta turn_context response_item event_msg compacted world_state inter_agent_communication_metadata")
	// These events repeat a response item, or say nothing of the conversation.
	codexQuietEvents = setOf(`token_count agent_reasoning agent_reasoning_raw_content context_compacted
		web_search_end mcp_tool_call_end patch_apply_end exec_command_end image_generation_end view_image_tool_call
		dynamic_tool_call_request dynamic_tool_call_response guardian_assessment sub_agent_activity
		collab_agent_spawn_end collab_agent_interaction_end collab_waiting_end collab_close_end
		thread_settings_applied thread_goal_updated thread_name_updated thread_rolled_back
		entered_review_mode exited_review_mode undo_completed`)
)

func isCodexRecord(s shape) bool {
	// The earliest rollouts have no envelope around their header and items.
	return codexTypes[s["type"]] && s.hasAny("payload") || s.hasAny("record_type") && len(s) == 1 ||
		s.hasAny("id") && s.hasAny("timestamp") && s.hasAny("instructions")
}

// codex reads the records of a Codex rollout.
type codex struct {
	spoken    utterances
	forkedAt  int64 // 0 unless the session is a fork
	copying   bool  // in a parent's history, with no turn to tell where that ends
	replaying bool  // in a turn that this file has had before
}

// A fork writes its parent's history in one burst, so a pause ends the copy.
const codexCopyGapMs = 1000

func (c *codex) record(b *builder, data []byte) error {
	var r codexRecord
	if err := json.Unmarshal(data, &r, decoding); err != nil {
		return err
	}
	if r.RecordType != "" {
		return nil
	}
	if r.Payload == nil {
		if err := r.unwrapBare(data); err != nil {
			return err
		}
	}
	p, previous := r.Payload, b.timestamp
	b.at(r.Timestamp)
	if c.copying && b.timestamp-previous > codexCopyGapMs {
		c.copying, b.inherited = false, false
	}
	switch {
	case r.Type == "session_meta":
		c.meta(b, p)
	case r.Type == "event_msg" && (p.Type == "task_started" || p.Type == "turn_started"):
		c.beginTurn(b, p)
	case c.replaying:
	case r.Type == "turn_context":
		b.model = string(p.Model)
	case r.Type == "response_item":
		c.item(b, p)
	case r.Type == "event_msg":
		c.event(b, p)
	case r.Type == "compacted":
		b.add(api.RoleSystem, api.KindSummary, string(p.Message))
	case !codexTypes[r.Type]:
		b.stats.Unknown++
	}
	return nil
}

// unwrapBare reads a record that is its own payload.
func (r *codexRecord) unwrapBare(data []byte) error {
	r.Payload = new(codexPayload)
	err := json.Unmarshal(data, r.Payload, decoding)
	if r.Type == "" && r.Payload.Role == "" && r.Payload.ID != "" {
		r.Type = "session_meta"
	} else {
		r.Type = "response_item"
	}
	return err
}

func (c *codex) meta(b *builder, p *codexPayload) {
	h := &b.header
	if h.SessionID != "" || b.seq > 0 {
		// A fork's copy of its parent begins with the parent's own header.
		if c.forkedAt != 0 && b.seq == 0 && string(p.ID) != h.SessionID {
			c.copying, b.inherited = true, true
		}
		return
	}
	var source struct {
		Subagent loose `json:"subagent"`
	}
	var subagent struct {
		Spawn struct {
			ParentID loose `json:"parent_thread_id"`
		} `json:"thread_spawn"`
	}
	if p.Source.into(&source) && source.Subagent != "" {
		h.Kind = api.SessionSubagent
		source.Subagent.into(&subagent)
	}
	h.SessionID, h.ParentID = string(p.ID), string(cmp.Or(p.ParentID, subagent.Spawn.ParentID, p.ForkedID))
	b.origin.Dir, b.origin.Headless = string(p.Dir), p.Source == "exec"
	if p.ForkedID != "" {
		c.forkedAt = cmp.Or(p.Timestamp.millis(), b.timestamp)
	}
}

func (c *codex) beginTurn(b *builder, p *codexPayload) {
	turn, started := string(p.TurnID), p.StartedAt.millis()
	if c.replaying = (isUUID(turn) || started != 0) && b.repeats("turn "+p.TurnID+p.StartedAt); c.replaying {
		return
	}
	b.header.Outcome = api.OutcomeUnknown
	// Copied records get new timestamps, but a turn keeps its id and its start.
	switch {
	case c.forkedAt == 0:
	case isUUIDVersion(turn, '7') && isUUIDVersion(b.header.SessionID, '7'):
		c.copying, b.inherited = false, turn < b.header.SessionID // these sort by time
	case started != 0:
		c.copying, b.inherited = false, started/1000 < c.forkedAt/1000
	}
}

func (c *codex) item(b *builder, p *codexPayload) {
	if p.ID != "" && b.repeats(loose(p.Type)+p.ID) {
		return
	}
	switch p.Type {
	case "ghost_snapshot", "compaction":
	case "agent_message": // from one agent to another
		b.add(api.RoleSystem, api.KindInjected, p.Content.text())
	default:
		p.addTo(b, splitCodexItem)
		c.spoken.dropEcho(b, "item")
		b.follow()
	}
}

func (c *codex) event(b *builder, p *codexPayload) {
	text := content{{Type: "text", Text: p.Message}}
	switch cmp.Or(p.Item.Type, p.Type) {
	case "user_message":
		b.message(api.RoleUser, text, splitCodex)
	case "agent_message":
		b.message(api.RoleAssistant, text, nil)
	case "UserMessage":
		b.message(api.RoleUser, p.Item.Content, splitCodex)
	case "AgentMessage":
		b.message(api.RoleAssistant, p.Item.Content, nil)
	case "error":
		b.add(api.RoleAssistant, api.KindError, string(p.Message))
	case "turn_aborted":
		c.spoken, b.header.Outcome = nil, api.OutcomeAborted
	case "task_complete", "turn_complete":
		c.endTurn(b, p.Error)
	default:
		if !codexQuietEvents[p.Type] && !strings.HasPrefix(p.Type, "item_") {
			b.stats.Unknown++
		}
	}
	c.spoken.dropEcho(b, p.Type)
	b.follow()
}

func (c *codex) endTurn(b *builder, failure loose) {
	c.spoken = nil
	if b.header.Outcome == api.OutcomeAborted {
		return // an error event has told of it
	}
	var details struct {
		Message loose `json:"message"`
	}
	failure.into(&details)
	b.header.Outcome = api.OutcomeCompleted
	b.add(api.RoleAssistant, api.KindError, string(cmp.Or(details.Message, failure)))
}
