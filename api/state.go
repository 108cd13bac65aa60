package api

import (
	"errors"
	"net/http"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on plugin state.
const (
	MaxNamespaceBytes = 128
	MaxKeyBytes       = 512
	MaxValueBytes     = 1 << 20  // as compact JSON
	MaxValueDepth     = 64       // the root is at depth 0
	MaxKeysPerCall    = 10_000   // in lookupMany and moveEntriesFrom, and writes in an ack
	MaxListBytes      = 32 << 20 // a listing that is not paged

	// MaxSafeInteger is the largest whole number that every JSON reader keeps exact.
	MaxSafeInteger = 1<<53 - 1
)

// The codes of state calls. Ingress queues use the common ones.
const (
	CodeStateInvalidInput  Code = "PLUGIN_STATE_INVALID_INPUT"
	CodeStateLimitExceeded Code = "PLUGIN_STATE_LIMIT_EXCEEDED"
	CodeStateCorrupt       Code = "PLUGIN_STATE_CORRUPT"

	CodeBlobInvalidInput  Code = "PLUGIN_BLOB_INVALID_INPUT"
	CodeBlobLimitExceeded Code = "PLUGIN_BLOB_LIMIT_EXCEEDED"
	CodeBlobCorrupt       Code = "PLUGIN_BLOB_CORRUPT"
)

// StateKind is a kind of store, as named in /v1/state/{kind}/{method}.
type StateKind string

// The kinds of store.
const (
	KindKeyed StateKind = "keyed"
	KindBlob  StateKind = "blob"
	KindQueue StateKind = "queue"
)

var stateCodes = map[StateKind]map[Code]Code{
	KindKeyed: {CodeInvalidInput: CodeStateInvalidInput, CodeTooLarge: CodeStateLimitExceeded, CodeInternal: CodeStateCorrupt},
	KindBlob:  {CodeInvalidInput: CodeBlobInvalidInput, CodeTooLarge: CodeBlobLimitExceeded, CodeInternal: CodeBlobCorrupt},
}

// Refusal gives an Error with a common code this kind's own code, and names
// the operation that failed. It returns any other error as it is.
func (k StateKind) Refusal(operation string, err error) error {
	problem, ok := errors.AsType[*Error](err)
	if !ok || stateCodes[k][problem.Code] == "" {
		return err
	}
	status := problem.Status
	if problem.Code == CodeTooLarge {
		status = http.StatusUnprocessableEntity // a full store refuses small requests too
	}
	refusal := NewError(status, stateCodes[k][problem.Code], problem.Detail)
	refusal.Operation = operation
	return refusal
}

// StateCall is one call of POST /v1/batch/state.
type StateCall struct {
	Kind   StateKind      `json:"kind" enum:"keyed,blob,queue"`
	Method string         `json:"method"`
	Body   jsontext.Value `json:"body" doc:"What the method's own route takes."`
}

// StateAnswer answers a state call.
type StateAnswer struct {
	Value jsontext.Value `json:"value,omitzero" doc:"Left out for an absent entry, or a method with no result."`
	Next  string         `json:"next,omitzero" doc:"In a paged listing that has more: the next page's cursor."`
}

// TrimName strips from a key, namespace or id what JavaScript's trim does.
func TrimName(name string) string {
	return strings.TrimFunc(name, func(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) })
}

// CleanNamespace trims and checks a namespace.
func CleanNamespace(namespace string) (string, error) {
	namespace = TrimName(namespace)
	if namespace == "" || len(namespace) > MaxNamespaceBytes {
		return "", Invalidf("a namespace has 1 to %d bytes; this one has %d", MaxNamespaceBytes, len(namespace))
	}
	for i, r := range namespace {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if !alphanumeric && (i == 0 || !strings.ContainsRune("._-", r)) {
			return "", Invalidf("namespace %q must start with an ASCII letter or digit, and go on with those or . _ -", namespace)
		}
	}
	return namespace, nil
}

// CheckRange refuses a number outside 1 to most. One that was left out passes.
func CheckRange(name string, number *int64, most int64) error {
	if number != nil && (*number < 1 || *number > most) {
		return Invalidf("%s must be a whole number from 1 to %d, not %d", name, most, *number)
	}
	return nil
}

// What a full store does with a new entry.
const (
	EvictOldest = "evict-oldest"
	RejectNew   = "reject-new"
)

func cleanPolicy(policy string) (string, error) {
	switch policy {
	case "", EvictOldest:
		return EvictOldest, nil
	case RejectNew:
		return RejectNew, nil
	}
	return "", Invalidf("overflowPolicy must be %q or %q, not %.40q", EvictOldest, RejectNew, policy)
}
