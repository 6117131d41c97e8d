package driver

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

// Code sorts a back end's failures; pkg/dev has a public error for most.
type Code uint8

// The codes of an [Error].
const (
	CodeFailed       Code = iota // none of the below
	CodeInvalid                  // a bad request or handle
	CodeNoDevice                 // no such adapter, or no device node for it
	CodePermission               // the caller may not
	CodeNotSupported             // the adapter, the kernel or the path lacks a feature
	CodeMemlock                  // RLIMIT_MEMLOCK; Needed and Limit are set
	CodeNoUAR                    // no UAR page is left
	CodeExhausted                // some other resource or quota is used up
	CodeBusy                     // the object is in use
	CodeFirmware                 // a command failed; Opcode, Status and Syndrome are set
	CodeClosed                   // the device or channel was closed
)

// Error is a back end's failure, as plain data.
type Error struct {
	Code    Code
	Message string // names the step that failed and why
	Remedy  string
	Errno   syscall.Errno // or 0

	Needed, Limit uint64 // bytes

	Opcode   uint16
	Status   uint8
	Syndrome uint32
}

// Errorf returns an Error, keeping the errno of an argument wrapped by %w.
func Errorf(code Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	e := &Error{Code: code, Message: cause.Error()}
	errors.As(cause, &e.Errno)
	return e
}

// WithHint sets e's remedy and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.Message }

// Hint returns the remedy.
func (e *Error) Hint() string { return e.Remedy }

// Unwrap returns the errno, if there is one.
func (e *Error) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return e.Errno
}

// Is sorts e into the kinds of package failure.
func (e *Error) Is(target error) bool {
	switch e.Code {
	case CodeInvalid:
		return target == failure.ErrInput
	case CodeNoDevice, CodePermission, CodeNotSupported, CodeMemlock, CodeNoUAR, CodeExhausted:
		return target == failure.ErrUnavailable
	}
	return false
}

// CodeOf returns the code of the [Error] in err's chain, or [CodeFailed].
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return CodeFailed
}
