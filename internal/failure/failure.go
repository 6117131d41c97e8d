// Package failure sorts errors into the few kinds that decide an exit code,
// and attaches the remedy that a user is shown beside the cause.
//
// An error joins a kind by matching its sentinel under [errors.Is], and offers
// a remedy by having a method Hint() string. Public error types do both
// without naming this package in their signatures.
package failure

import (
	"errors"
	"fmt"
)

// The kinds of failure. An error of no kind is a run that failed.
var (
	// ErrCheck marks work that was done and found wanting: a gate, a health check.
	ErrCheck = errors.New("check failed")
	// ErrInput marks bad usage or bad input.
	ErrInput = errors.New("bad input")
	// ErrUnavailable marks a missing device, permission or feature.
	ErrUnavailable = errors.New("unavailable")
)

// Error is a cause with a kind and a remedy.
type Error struct {
	kind  error
	cause error
	hint  string
}

// Checkf returns an error of kind [ErrCheck]. The format may use %w.
func Checkf(format string, args ...any) *Error {
	return &Error{kind: ErrCheck, cause: fmt.Errorf(format, args...)}
}

// Inputf returns an error of kind [ErrInput]. The format may use %w.
func Inputf(format string, args ...any) *Error {
	return &Error{kind: ErrInput, cause: fmt.Errorf(format, args...)}
}

// Unavailablef returns an error of kind [ErrUnavailable]. The format may use %w.
func Unavailablef(format string, args ...any) *Error {
	return &Error{kind: ErrUnavailable, cause: fmt.Errorf(format, args...)}
}

// Errorf returns an error with no kind but that of an error it wraps.
func Errorf(format string, args ...any) *Error {
	return &Error{cause: fmt.Errorf(format, args...)}
}

// WithHint returns a copy of e that offers a remedy.
func (e *Error) WithHint(format string, args ...any) *Error {
	return &Error{kind: e.kind, cause: e.cause, hint: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.cause.Error() }

func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is the sentinel of e's kind.
func (e *Error) Is(target error) bool { return e.kind != nil && target == e.kind }

// Hint returns e's remedy, or else that of its cause.
func (e *Error) Hint() string {
	if e.hint != "" {
		return e.hint
	}
	return Hint(e.cause)
}

// Hint returns the outermost remedy in err's chain, or "".
func Hint(err error) string {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		return hinted.Hint()
	}
	return ""
}
