package api

import "github.com/go-json-experiment/json/jsontext"

// Role says who an entry is from.
type Role string

// The roles of entries.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
	RoleSystem    Role = "system"
)

// EntryKind marks an entry that is not plain speech.
type EntryKind string

// The kinds of entries. Plain speech has none.
const (
	KindThinking   EntryKind = "thinking"
	KindToolCall   EntryKind = "toolCall" // Text holds the arguments
	KindToolResult EntryKind = "toolResult"
	KindInjected   EntryKind = "injected" // put there by the host: instructions, wrappers, notices
	KindSummary    EntryKind = "summary"  // the host's compaction of earlier entries
	KindError      EntryKind = "error"    // a failure that the host reported in place of a reply
)

// Entry is one step of a transcript.
type Entry struct {
	Seq        int       `json:"seq,omitzero" doc:"Counts from 1. Optional when sending."`
	Role       Role      `json:"role" enum:"user,assistant,tool,system"`
	Kind       EntryKind `json:"kind,omitzero" doc:"Absent for plain speech; else thinking, toolCall, toolResult, injected, summary or error."`
	Text       string    `json:"text"`
	Timestamp  int64     `json:"timestamp,omitzero"`
	Tool       string    `json:"tool,omitzero" doc:"The tool's name, on a call and its result."`
	ToolCallID string    `json:"toolCallId,omitzero"`
	IsError    bool      `json:"isError,omitzero"`
	Model      string    `json:"model,omitzero"`
	Inherited  bool      `json:"inherited,omitzero" doc:"Copied from the session that this one was forked from."`

	// Extra is a JSON object of the members that the host added.
	Extra jsontext.Value `json:",embed" hidden:"true"`
}

// View selects which entries of a transcript are read.
type View string

// The views. The zero View is ViewFull.
const (
	ViewFull         View = "full"
	ViewConversation View = "conversation" // what the person and the assistant said, nothing else
)

// Validate refuses an unknown view.
func (v View) Validate() error {
	if v != "" && v != ViewFull && v != ViewConversation {
		return Invalidf("view %q is unknown: use full or conversation", v)
	}
	return nil
}

// Shows reports whether the entry belongs to the view.
func (v View) Shows(e *Entry) bool {
	return v != ViewConversation || e.Kind == "" && (e.Role == RoleUser || e.Role == RoleAssistant)
}
