package config

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postlude-dev/postlude/api"
)

const (
	maxRuntimeBytes = 1 << 20
	dayMs           = 24 * 3600 * 1000
)

// Runtime is the configuration that all nodes share, with the defaults filled
// in. Only what the operator wrote is stored: the authored document.
type Runtime struct {
	Claims    Claims                    `json:"claims"`
	Retention Retention                 `json:"retention"`
	Plugins   map[string]PluginSettings `json:"plugins"`
}

// Claims says how work is leased and retried.
type Claims struct {
	LeaseMs        int64 `json:"leaseMs"`
	MaxAttempts    int64 `json:"maxAttempts"`
	RetryBaseMs    int64 `json:"retryBaseMs"`
	SweepCadenceMs int64 `json:"sweepCadenceMs"`
}

// Retention says how long transcripts stay.
type Retention struct {
	PruneAfterMs int64 `json:"pruneAfterMs"`
	BackstopMs   int64 `json:"backstopMs"`
}

// PluginSettings is what the operator set for one plugin.
type PluginSettings struct {
	Config jsontext.Value `json:"config,omitzero"`
}

// ParseRuntime lays an authored document, which may be nil, over the defaults
// and checks the result. Plugins' values are left to Manifest.CheckConfig.
func ParseRuntime(authored []byte) (*Runtime, error) {
	runtime := &Runtime{
		Claims:    Claims{LeaseMs: 30_000, MaxAttempts: 5, RetryBaseMs: 1000, SweepCadenceMs: 1000},
		Retention: Retention{PruneAfterMs: 14 * dayMs, BackstopMs: 30 * dayMs},
		Plugins:   map[string]PluginSettings{},
	}
	if len(authored) == 0 {
		return runtime, nil
	}
	if err := checkObject("the configuration", authored); err != nil {
		return nil, err
	}
	if err := decode(authored, runtime); err != nil {
		return nil, err
	}
	maps.DeleteFunc(runtime.Plugins, func(_ string, settings PluginSettings) bool { return settings.Config == nil })
	if err := runtime.validate(); err != nil {
		return nil, err
	}
	return runtime, nil
}

func checkObject(what string, document jsontext.Value) error {
	if document.Kind() != '{' {
		return api.Invalidf(`%s is not a JSON object: write one such as {"claims": {"leaseMs": 60000}}`, what)
	}
	return checkJSON(what, document, maxRuntimeBytes)
}

func (r *Runtime) validate() error {
	for _, setting := range []struct {
		field string
		value int64
	}{
		{"claims.leaseMs", r.Claims.LeaseMs},
		{"claims.maxAttempts", r.Claims.MaxAttempts},
		{"claims.retryBaseMs", r.Claims.RetryBaseMs},
		{"claims.sweepCadenceMs", r.Claims.SweepCadenceMs},
		{"retention.pruneAfterMs", r.Retention.PruneAfterMs},
		{"retention.backstopMs", r.Retention.BackstopMs},
	} {
		if setting.value < 1 || setting.value > api.MaxDurationMs {
			return api.Invalidf("%s is %d: use a whole number from 1 to %d, or patch it to null for the default",
				setting.field, setting.value, int64(api.MaxDurationMs))
		}
	}
	for id := range r.Plugins {
		if err := checkPluginID(id); err != nil {
			return within("plugins", err)
		}
	}
	return nil
}

// PatchRuntime applies a JSON merge patch (RFC 7386) to an authored document
// and returns the new one, checked. A null restores a default.
func PatchRuntime(authored, mergePatch []byte) (newAuthored []byte, err error) {
	if err := checkObject("the patch", mergePatch); err != nil {
		return nil, err
	}
	if newAuthored, err = merge(authored, mergePatch); err != nil {
		return nil, err
	}
	if _, err := ParseRuntime(newAuthored); err != nil {
		return nil, err
	}
	return newAuthored, nil
}

// merge decodes only objects, so numbers and lists pass through as written.
func merge(target, patch jsontext.Value) (jsontext.Value, error) {
	if patch.Kind() != '{' {
		return patch, nil
	}
	members := map[string]jsontext.Value{}
	if target.Kind() == '{' {
		if err := json.Unmarshal(target, &members); err != nil {
			return nil, err
		}
	}
	var changes map[string]jsontext.Value
	err := json.Unmarshal(patch, &changes)
	if err != nil {
		return nil, err
	}
	for name, change := range changes {
		if change.Kind() == 'n' {
			delete(members, name)
		} else if members[name], err = merge(members[name], change); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members, json.Deterministic(true))
}

// Describe returns the effective document and its SHA-256. Neither depends on
// the order of members, or on whether a default was written out.
func (r *Runtime) Describe() api.Config {
	document, err := json.Marshal(r, json.Deterministic(true), jsontext.ReorderRawObjects(true))
	if err != nil {
		panic("config: a Runtime holds JSON that ParseRuntime would refuse: " + err.Error())
	}
	hash := sha256.Sum256(document)
	return api.Config{Config: document, Hash: hex.EncodeToString(hash[:])}
}
