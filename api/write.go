package api

import "github.com/go-json-experiment/json/jsontext"

// The ops of a Write.
const (
	OpRegister = "register"
	OpDelete   = "delete"
	OpAdd      = "add"
)

// Write is a change to a keyed store that commits with an ack.
type Write struct {
	Store      KeyedOptions   `json:"store"`
	Op         string         `json:"op" enum:"register,delete,add"`
	Key        string         `json:"key"`
	Value      jsontext.Value `json:"value,omitzero" doc:"With add: a number, or an object of numbers and such objects, to add to what is stored."`
	TTLMs      *int64         `json:"ttlMs,omitzero"`
	Comparison string         `json:"comparison,omitzero" doc:"From observe. The ack is refused if the entry has changed since."`
}
