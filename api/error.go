package api

import (
	"errors"
	"fmt"
	"net/http"
)

// Code names a kind of failure. Codes are stable; details are not.
type Code string

// The codes that any route may answer with.
const (
	CodeInvalidInput    Code = "INVALID_INPUT"
	CodeUnauthenticated Code = "UNAUTHENTICATED"
	CodeForbidden       Code = "FORBIDDEN"
	CodeTrustRefused    Code = "PLUGIN_TRUST_REFUSED"
	CodeNotFound        Code = "NOT_FOUND"
	CodeWrongMethod     Code = "METHOD_NOT_ALLOWED"
	CodeStaleClaim      Code = "STALE_CLAIM"     // the lease is no longer the caller's
	CodeConflict        Code = "CONFLICT"        // the request rests on something that has changed
	CodeNeedsForce      Code = "NEEDS_FORCE"     // open claims or state would be lost
	CodePruned          Code = "SESSION_PRUNED"  // the transcript is gone until it is sent again
	CodePurged          Code = "SESSION_PURGED"  // the session was erased and may not come back
	CodeTooLarge        Code = "TOO_LARGE"       // past a stated limit
	CodeUnavailable     Code = "UNAVAILABLE"     // not applied; retry
	CodeOutcomeUnknown  Code = "OUTCOME_UNKNOWN" // perhaps applied; retry only what is safe to repeat
	CodeInternal        Code = "INTERNAL"
)

var statuses = map[Code]int{
	CodeInvalidInput:    http.StatusBadRequest,
	CodeUnauthenticated: http.StatusUnauthorized,
	CodeForbidden:       http.StatusForbidden,
	CodeTrustRefused:    http.StatusForbidden,
	CodeNotFound:        http.StatusNotFound,
	CodeWrongMethod:     http.StatusMethodNotAllowed,
	CodeStaleClaim:      http.StatusConflict,
	CodeConflict:        http.StatusConflict,
	CodeNeedsForce:      http.StatusConflict,
	CodePruned:          http.StatusGone,
	CodePurged:          http.StatusGone,
	CodeTooLarge:        http.StatusRequestEntityTooLarge,
	CodeUnavailable:     http.StatusServiceUnavailable,
	CodeOutcomeUnknown:  http.StatusGatewayTimeout,
	CodeInternal:        http.StatusInternalServerError,
}

// Error is an RFC 9457 problem.
type Error struct {
	Status    int    `json:"status"`
	Title     string `json:"title"`
	Code      Code   `json:"code"`
	Detail    string `json:"detail"`
	Operation string `json:"operation,omitzero" doc:"For state calls, the operation that failed."`
}

// Errorf makes an error with one of the common codes.
func Errorf(code Code, format string, args ...any) *Error {
	return NewError(statuses[code], code, fmt.Sprintf(format, args...))
}

// Invalidf makes an INVALID_INPUT error.
func Invalidf(format string, args ...any) *Error {
	return Errorf(CodeInvalidInput, format, args...)
}

// NewError makes an error with any code.
func NewError(status int, code Code, detail string) *Error {
	return &Error{Status: status, Title: http.StatusText(status), Code: code, Detail: detail}
}

func (e *Error) Error() string { return e.Detail }

// CodeOf returns the code of the Error that err wraps, or "".
func CodeOf(err error) Code {
	if problem, ok := errors.AsType[*Error](err); ok {
		return problem.Code
	}
	return ""
}
