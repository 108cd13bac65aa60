package api

import (
	"cmp"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// How a keyed store keeps its entries.
const (
	Bounded  = "bounded"
	Retained = "retained"
)

// KeyedOptions names a keyed store and gives its limits.
type KeyedOptions struct {
	Namespace      string `json:"namespace"`
	Retention      string `json:"retention,omitzero" enum:"bounded,retained"`
	MaxEntries     *int64 `json:"maxEntries,omitzero"`
	OverflowPolicy string `json:"overflowPolicy,omitzero" enum:"evict-oldest,reject-new"`
	DefaultTTLMs   *int64 `json:"defaultTtlMs,omitzero"`
}

// UnmarshalJSONFrom ignores unknown options, as OpenClaw does, even where a route refuses other unknown members.
func (o *KeyedOptions) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plain KeyedOptions
	return json.UnmarshalDecode(decoder, (*plain)(o), json.RejectUnknownMembers(false))
}

// Clean checks the options and returns them with the defaults filled in.
func (o KeyedOptions) Clean() (KeyedOptions, error) {
	err := o.clean()
	return o, KindKeyed.Refusal("open", err)
}

func (o *KeyedOptions) clean() (err error) {
	if o.Namespace, err = CleanNamespace(o.Namespace); err != nil {
		return err
	}
	switch o.Retention = cmp.Or(o.Retention, Bounded); {
	case o.Retention == Retained && (o.MaxEntries != nil || o.OverflowPolicy != "" || o.DefaultTTLMs != nil):
		return Invalidf("a retained store takes no maxEntries, overflowPolicy or defaultTtlMs")
	case o.Retention == Retained:
		return nil
	case o.Retention != Bounded:
		return Invalidf("retention must be %q or %q, not %.40q", Bounded, Retained, o.Retention)
	case o.MaxEntries == nil:
		return Invalidf("store %q needs maxEntries, or retention %q", o.Namespace, Retained)
	}
	o.OverflowPolicy, err = cleanPolicy(o.OverflowPolicy)
	return cmp.Or(err, CheckRange("maxEntries", o.MaxEntries, math.MaxInt64), CheckRange("defaultTtlMs", o.DefaultTTLMs, MaxSafeInteger))
}

// KeyedCall is the body of POST /v1/state/keyed/{method}. Each method reads the members that it needs.
type KeyedCall struct {
	Store      KeyedOptions   `json:"store"`
	ClaimID    string         `json:"claimId,omitzero" doc:"Refuse the call unless this lease is still held."`
	Key        string         `json:"key,omitzero"`
	Value      jsontext.Value `json:"value,omitzero"`
	TTLMs      *int64         `json:"ttlMs,omitzero"`
	Keys       []string       `json:"keys,omitzero" doc:"With lookupMany."`
	Expected   jsontext.Value `json:"expected,omitzero" doc:"With deleteIfEqual: a string, number, boolean or null."`
	Range      KeyRange       `json:"range,omitzero" doc:"With entriesInKeyRange."`
	Page       *Page          `json:"page,omitzero" doc:"With entries."`
	Namespace  string         `json:"namespace,omitzero" doc:"With moveEntriesFrom: the bounded store to take from."`
	Entries    []Move         `json:"entries,omitzero" doc:"With moveEntriesFrom."`
	Comparison string         `json:"comparison,omitzero" doc:"With compareAndApply."`
	Intent     Intent         `json:"intent,omitzero" doc:"With compareAndApply."`
}

// KeyRange selects keys by the order of their UTF-8 bytes.
type KeyRange struct {
	Start string `json:"keyStartInclusive"`
	End   string `json:"keyEndExclusive"`
	Limit int64  `json:"limit"`
	Order string `json:"order,omitzero" enum:"asc,desc"`
}

// Move names an entry of a bounded store, and its key in a retained one.
type Move struct {
	SourceKey string `json:"sourceKey"`
	TargetKey string `json:"targetKey"`
}

// KeyedEntry is an item of a keyed store's listings.
type KeyedEntry[T any] struct {
	Key       string `json:"key"`
	Value     T      `json:"value"`
	CreatedAt int64  `json:"createdAt" doc:"When it was last written."`
	ExpiresAt int64  `json:"expiresAt,omitzero"`
}

// LookedUp is an item of lookupMany's answer.
type LookedUp struct {
	OK    bool           `json:"ok"`
	Value jsontext.Value `json:"value,omitzero"`
	Error *Error         `json:"error,omitzero"`
}

// Observation answers observe.
type Observation struct {
	Value      jsontext.Value `json:"value,omitzero"`
	Comparison string         `json:"comparison"`
}

// Intent is what compareAndApply does to an entry that is still as observed.
type Intent struct {
	Operation string         `json:"operation" enum:"update,delete"`
	Action    string         `json:"action" enum:"set,delete,keep"`
	Value     jsontext.Value `json:"value,omitzero"`
	TTLMs     *int64         `json:"ttlMs,omitzero"`
}

// The statuses of Compared.
const (
	Applied    = "applied"
	Unchanged  = "unchanged"
	Conflicted = "conflict"
)

// Compared answers compareAndApply.
type Compared struct {
	Status  string      `json:"status" enum:"applied,unchanged,conflict"`
	Current Observation `json:"current,omitzero" doc:"After a conflict."`
}
