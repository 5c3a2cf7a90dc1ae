package views

import (
	"errors"
	"fmt"

	"viewcount/internal/ground/batch"
)

// A Code tells a client what it may do about an error. The values are part of the API.
type Code string

// The first four are refusals: nothing was written.
const (
	BadInput       Code = "BAD_USER_INPUT"
	Forbidden      Code = "FORBIDDEN"
	LimitExceeded  Code = "LIMIT_EXCEEDED"
	RateLimited    Code = "RATE_LIMITED"
	Unavailable    Code = "UNAVAILABLE"     // certainly not written, or not read
	OutcomeUnknown Code = "OUTCOME_UNKNOWN" // perhaps written
)

// An Error has a message that is fit for clients. Its cause is for logs alone.
type Error struct {
	Code    Code
	Message string
	Cause   error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an [Error] without a cause.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the [Error] in err's chain, or that of a [batch.Refusal], or "".
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	if _, ok := errors.AsType[batch.Refusal](err); ok {
		return Unavailable
	}
	return ""
}

// NotWritten is a store's answer for a write that it certainly did not apply.
func NotWritten(cause error) error {
	return &Error{Unavailable, "the store is unavailable and nothing was written; send it again", cause}
}

// PerhapsWritten is a store's answer for a write whose fate it neither knows nor could record.
func PerhapsWritten(cause error) error {
	return &Error{OutcomeUnknown, "the store did not confirm the write, which may still count; send it again only with the same idempotencyKey", cause}
}

// These refuse work that was never begun, or give up waiting for a read.
var (
	ErrBusy    error = batch.ErrBusy
	ErrClosing error = batch.ErrClosing
	ErrTooSlow error = batch.ErrTooSlow
)

// ErrKeyReused is a store's answer for a known idempotency key that comes with another payload.
var ErrKeyReused = Errorf(BadInput, "this idempotencyKey was already used with other arguments; give each write a key of its own")
