package api

import "github.com/go-json-experiment/json/jsontext"

// KeyedOptions names a keyed store and gives its limits.
type KeyedOptions struct {
	Namespace      string `json:"namespace"`
	Retention      string `json:"retention,omitzero" enum:"bounded,retained"`
	MaxEntries     *int64 `json:"maxEntries,omitzero"`
	OverflowPolicy string `json:"overflowPolicy,omitzero" enum:"evict-oldest,reject-new"`
	DefaultTTLMs   *int64 `json:"defaultTtlMs,omitzero"`
}

// Write is a change to a keyed store that commits with an ack.
type Write struct {
	Store      KeyedOptions   `json:"store"`
	Op         string         `json:"op" enum:"register,delete"`
	Key        string         `json:"key"`
	Value      jsontext.Value `json:"value,omitzero"`
	TTLMs      *int64         `json:"ttlMs,omitzero"`
	Comparison string         `json:"comparison,omitzero" doc:"From observe. The ack is refused if the entry has changed since."`
}
