package api

import "github.com/go-json-experiment/json/jsontext"

// MaxSectionBytes bounds the settings that a plugin writes for itself.
const MaxSectionBytes = 64 << 10

// Section is a plugin's own part of the runtime configuration: plugins.<id>.config.
type Section struct {
	Plugin string         `json:"plugin"`
	Config jsontext.Value `json:"config,omitzero" doc:"Left out when the plugin has no settings."`
	Hash   string         `json:"hash" doc:"Of this section alone."`
}

// SectionWrite is the body of POST /v1/self/config.
type SectionWrite struct {
	Config     jsontext.Value `json:"config,omitzero" doc:"Replaces the whole section. Left out, it removes the section."`
	BaseHash   string         `json:"baseHash,omitzero" doc:"Refuse with CONFLICT unless the section still has this hash."`
	AfterWrite AfterWrite     `json:"afterWrite,omitzero"`
}

// AfterWrite is what a writer would like to follow its change.
type AfterWrite struct {
	Mode   string `json:"mode" enum:"auto,none,restart"`
	Reason string `json:"reason,omitzero"`
}

// FollowUp records an AfterWrite. The change applies at once whatever it says.
type FollowUp struct {
	AfterWrite
	RequiresRestart bool `json:"requiresRestart"`
}

// SectionWritten answers a SectionWrite.
type SectionWritten struct {
	Section
	PreviousHash string   `json:"previousHash"`
	FollowUp     FollowUp `json:"followUp"`
}
