package server

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/postlude-dev/postlude/api"
)

// enums describe the string types of package api wherever they appear, which
// that package cannot do without bringing huma into the SDK.
var enums = map[reflect.Type]reflect.Type{
	reflect.TypeFor[api.ClaimState]():    reflect.TypeFor[claimStates](),
	reflect.TypeFor[api.BackfillState](): reflect.TypeFor[backfillStates](),
	reflect.TypeFor[api.Outcome]():       reflect.TypeFor[outcomes](),
	reflect.TypeFor[api.SessionKind]():   reflect.TypeFor[sessionKinds](),
	reflect.TypeFor[api.EntryKind]():     reflect.TypeFor[entryKinds](),
	reflect.TypeFor[api.TokenRole]():     reflect.TypeFor[tokenRoles](),
}

type (
	claimStates    string
	backfillStates string
	outcomes       string
	sessionKinds   string
	entryKinds     string
	tokenRoles     string
)

func (claimStates) Schema(huma.Registry) *huma.Schema {
	return enum(api.StatePending, api.StateLeased, api.StateProcessed, api.StateDead, api.StateReleased)
}

func (backfillStates) Schema(huma.Registry) *huma.Schema {
	return enum(api.BackfillPlanned, api.BackfillQueueing, api.BackfillQueued, api.BackfillCancelling, api.BackfillCancelled)
}

func (outcomes) Schema(huma.Registry) *huma.Schema {
	return enum(api.OutcomeCompleted, api.OutcomeAborted, api.OutcomeUnknown)
}

func (sessionKinds) Schema(huma.Registry) *huma.Schema {
	return enum(api.SessionSubagent, api.SessionCron, api.SessionHeartbeat)
}

func (entryKinds) Schema(huma.Registry) *huma.Schema {
	return enum(api.KindThinking, api.KindToolCall, api.KindToolResult, api.KindInjected, api.KindSummary, api.KindError)
}

func (tokenRoles) Schema(huma.Registry) *huma.Schema { return enum(anyone...) }

func enum[T ~string](values ...T) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// denyNull corrects huma, which expects null for nil. A nil slice is
// written as [], and a nil pointer is left out.
func denyNull(schema *huma.Schema) {
	if schema.Nullable = false; schema.Items != nil {
		denyNull(schema.Items)
	}
	for _, property := range schema.Properties {
		denyNull(property)
	}
}
