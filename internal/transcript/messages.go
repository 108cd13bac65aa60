package transcript

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postlude-dev/postlude/api"
)

// message is an element of an OpenAI or Anthropic message array, or an item of
// OpenAI's Responses API, which Codex also writes.
type message struct {
	Type      string  `json:"type"`
	Role      string  `json:"role"`
	Content   content `json:"content"`
	Refusal   loose   `json:"refusal"`
	Reasoning loose   `json:"reasoning_content"`
	Summary   content `json:"summary"`

	ToolCalls []struct {
		ID       loose    `json:"id"`
		Function function `json:"function"`
	} `json:"tool_calls"`
	FunctionCall *function `json:"function_call"`
	ToolCallID   loose     `json:"tool_call_id"`
	ToolCallIDs  []loose   `json:"tool_call_ids"`

	ID        loose `json:"id"`
	CallID    loose `json:"call_id"`
	Name      loose `json:"name"`
	Arguments loose `json:"arguments"`
	Input     loose `json:"input"`
	Action    loose `json:"action"`

	Output content `json:"output"`
}

type function struct {
	Name      loose `json:"name"`
	Arguments loose `json:"arguments"`
}

var speakers = map[string]api.Role{
	"user": api.RoleUser, "human": api.RoleUser,
	"assistant": api.RoleAssistant, "gpt": api.RoleAssistant, "chatgpt": api.RoleAssistant,
	"model": api.RoleAssistant, "bing": api.RoleAssistant, "bard": api.RoleAssistant,
	"system": api.RoleSystem, "developer": api.RoleSystem,
	"tool": api.RoleTool, "function": api.RoleTool, "observation": api.RoleTool,
}

func addMessage(b *builder, data []byte) error {
	var m struct {
		message
		Timestamp loose `json:"timestamp"`
	}
	if err := json.Unmarshal(data, &m, decoding); err != nil {
		return err
	}
	b.at(m.Timestamp)
	split := verbatim
	if m.Type == "message" {
		split = splitCodex // it may be a rollout that has lost its envelopes
	}
	m.addTo(b, split)
	return nil
}

func (m *message) addTo(b *builder, split splitter) {
	switch role := speakers[strings.ToLower(m.Role)]; {
	case role == api.RoleTool:
		id := m.ToolCallID
		if len(m.ToolCallIDs) > 0 {
			id = m.ToolCallIDs[0]
		}
		b.toolResult(id, m.Name, m.Content.text(), false)
	case role != "":
		b.add(role, api.KindThinking, string(m.Reasoning))
		b.message(role, m.Content, split)
		b.add(role, "", string(m.Refusal))
		for _, call := range m.ToolCalls {
			b.toolCall(call.ID, call.Function.Name, call.Function.Arguments)
		}
		if m.FunctionCall != nil {
			b.toolCall("", m.FunctionCall.Name, m.FunctionCall.Arguments)
		}
	case m.Type == "reasoning":
		b.add(api.RoleAssistant, api.KindThinking, cmp.Or(m.Content.text(), m.Summary.text()))
	case strings.HasSuffix(m.Type, "_call"):
		// A built-in tool has no name but its type, as in "web_search_call".
		name := cmp.Or(m.Name, loose(strings.TrimSuffix(m.Type, "_call")))
		b.toolCall(cmp.Or(m.CallID, m.ID), name, cmp.Or(m.Arguments, m.Input, m.Action))
	case strings.HasSuffix(m.Type, "_output"):
		b.toolResult(m.CallID, "", m.Output.text(), false)
	default:
		b.stats.Unknown++
	}
}
