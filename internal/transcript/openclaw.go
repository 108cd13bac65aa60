package transcript

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

type openClawRecord struct {
	Type      string  `json:"type"`
	ID        loose   `json:"id"`
	Timestamp loose   `json:"timestamp"`
	Parent    loose   `json:"parentSession"`
	Dir       loose   `json:"cwd"`
	Summary   loose   `json:"summary"`
	Content   content `json:"content"`
	Message   struct {
		Role       string  `json:"role"`
		Content    content `json:"content"`
		Timestamp  loose   `json:"timestamp"`
		Model      string  `json:"model"`
		StopReason string  `json:"stopReason"`
		Error      loose   `json:"errorMessage"`
		ToolCallID loose   `json:"toolCallId"`
		ToolName   loose   `json:"toolName"`
		IsError    bool    `json:"isError"`
		Summary    loose   `json:"summary"`
		Command    loose   `json:"command"`
		Output     loose   `json:"output"`
		Provenance struct {
			Kind string `json:"kind"`
		} `json:"provenance"`
	} `json:"message"`
}

var (
	openClawBookkeeping = setOf("custom model_change thinking_level_change label session_info reset")
	// The host writes replies of its own under these names.
	openClawOwnModels = setOf("delivery-mirror gateway-injected")
	// These replies tell the host to deliver nothing.
	openClawSilences       = setOf("HEARTBEAT_OK NO_REPLY")
	openClawMachineOrigins = setOf("inter_session internal_system")
)

func isOpenClawRecord(s shape) bool {
	return s["type"] == "session" && s.hasAny("id") && s.hasAny("timestamp", "cwd", "version") ||
		s["type"] == "message" && s.hasAny("message") && s.hasAny("id", "parentId", "timestamp") ||
		s["type"] != "" && s.hasAny("id") && s.hasAny("parentId") && s.hasAny("modelId", "thinkingLevel", "customType")
}

// openClaw reads OpenClaw's and pi's records, whether they are lines of a file or rows of a store.
type openClaw struct {
	forkedAt int64 // 0 unless the session is a fork
}

func (o *openClaw) record(b *builder, data []byte) error {
	var r openClawRecord
	if err := json.Unmarshal(data, &r, decoding); err != nil {
		return err
	}
	if r.Type != "session" && b.repeats(r.ID) {
		return nil
	}
	b.at(cmp.Or(r.Timestamp, r.Message.Timestamp))
	// A fork's copies keep their times.
	b.inherited = b.timestamp != 0 && b.timestamp < o.forkedAt
	switch r.Type {
	case "session":
		if b.seq == 0 {
			o.identify(b, &r)
		}
	case "message":
		r.addMessage(b)
	case "custom_message":
		b.add(api.RoleSystem, api.KindInjected, r.Content.text())
	case "compaction", "branch_summary":
		b.add(api.RoleSystem, api.KindSummary, string(r.Summary))
	default:
		if !openClawBookkeeping[r.Type] {
			b.stats.Unknown++
		}
	}
	return nil
}

func (o *openClaw) identify(b *builder, r *openClawRecord) {
	b.header.SessionID = cmp.Or(b.header.SessionID, string(r.ID))
	b.origin.Dir = string(r.Dir)
	if r.Parent != "" {
		name := foreignStem(string(r.Parent))
		b.header.ParentID = cmp.Or(b.header.ParentID, uuidPattern.FindString(name), name)
		o.forkedAt = b.timestamp
	}
}

func (r *openClawRecord) addMessage(b *builder) {
	m := &r.Message
	b.model = m.Model
	switch m.Role {
	case "user":
		b.message(api.RoleUser, m.Content, splitOpenClaw)
		if openClawMachineOrigins[m.Provenance.Kind] {
			b.mark(api.KindInjected)
		}
	case "assistant":
		b.message(api.RoleAssistant, m.Content, nil)
		if openClawOwnModels[m.Model] || openClawSilences[strings.TrimSpace(m.Content.text())] {
			b.mark(api.KindInjected)
		}
		b.add(api.RoleAssistant, api.KindError, string(m.Error))
	case "toolResult":
		b.toolResult(m.ToolCallID, m.ToolName, m.Content.text(), m.IsError)
	case "system", "custom", "hookMessage":
		b.message(api.RoleSystem, m.Content, nil)
	case "bashExecution": // a command that the person ran in the shell
		b.add(api.RoleUser, api.KindInjected, "$ "+string(m.Command)+"\n"+string(m.Output))
	case "compactionSummary", "branchSummary":
		b.add(api.RoleSystem, api.KindSummary, string(m.Summary))
	default:
		b.stats.Unknown++
	}
	b.follow()
	switch m.StopReason {
	case "aborted", "error":
		b.header.Outcome = api.OutcomeAborted
	case "stop":
		if !openClawOwnModels[m.Model] {
			b.header.Outcome = api.OutcomeCompleted
		}
	}
}
