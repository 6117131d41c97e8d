package dev

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

// Errors to test for with [errors.Is]. A lack of permission matches
// [fs.ErrPermission], and a failed system call its errno. Most errors also have
// a method Hint() string that gives the remedy.
var (
	// ErrNoDevice means that there is no such adapter, or no device node for it.
	ErrNoDevice = errors.New("no such adapter")
	// ErrNotSupported means that the adapter, the kernel or the path lacks a feature.
	ErrNotSupported = errors.New("not supported")
	// ErrUARExhausted means that the adapter has no UAR page left for a new register.
	ErrUARExhausted = errors.New("no UAR page is left")
	// ErrExhausted means that memory, or the adapter's supply of some object, is used up.
	ErrExhausted = errors.New("resources are used up")
	// ErrBusy means that an object was not freed because others still use it.
	ErrBusy = errors.New("still in use")
	// ErrClosed means that an object, or the device that it is on, was closed.
	ErrClosed = errors.New("already closed")
)

// A NotSupportedError names a capability that an adapter lacks. It matches [ErrNotSupported].
type NotSupportedError struct {
	Device  string
	Feature Feature
	// Unknown is set if the adapter could not be asked.
	Unknown bool
}

func (e *NotSupportedError) Error() string {
	if e.Unknown {
		return fmt.Sprintf("cannot tell whether %s has %s (capability %s), as that takes DevX",
			e.Device, featureNames[e.Feature], e.Feature)
	}
	return fmt.Sprintf("%s lacks %s (capability %s)", e.Device, featureNames[e.Feature], e.Feature)
}

// Hint returns the remedy.
func (e *NotSupportedError) Hint() string {
	return fmt.Sprintf("do without it, or use another adapter; 'mlx5ctl devices %s' lists what this one has", e.Device)
}

// Is reports whether target is [ErrNotSupported].
func (e *NotSupportedError) Is(target error) bool {
	return target == ErrNotSupported || target == failure.ErrUnavailable
}

// A LimitError reports a request for more than an adapter allows.
type LimitError struct {
	Device         string
	What           string // what was counted, such as "CQ entries"
	Asked, Allowed uint64
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s allows at most %d %s, not %d", e.Device, e.Allowed, e.What, e.Asked)
}

// Hint returns the remedy.
func (e *LimitError) Hint() string {
	return fmt.Sprintf("ask for less; 'mlx5ctl devices %s' lists the limits", e.Device)
}

// Is has the error count as bad input.
func (e *LimitError) Is(target error) bool { return target == failure.ErrInput }

// A MemlockError reports that RLIMIT_MEMLOCK forbids pinning more memory.
type MemlockError struct {
	// Needed is how many bytes would be pinned in all, and Limit how many may be.
	Needed, Limit uint64
	cause         error
}

func (e *MemlockError) Error() string { return e.cause.Error() }

// Hint returns the remedy.
func (e *MemlockError) Hint() string { return failure.Hint(e.cause) }

func (e *MemlockError) Unwrap() error { return e.cause }

// A FirmwareError is the firmware's refusal of a command.
type FirmwareError struct {
	Opcode   uint16
	Status   uint8
	Syndrome uint32
	cause    error
}

func (e *FirmwareError) Error() string { return e.cause.Error() }

// Hint returns the remedy, if one is known.
func (e *FirmwareError) Hint() string { return failure.Hint(e.cause) }

func (e *FirmwareError) Unwrap() error { return e.cause }

// markedError makes its cause match one more sentinel.
type markedError struct {
	error
	sentinel error
}

func (e markedError) Unwrap() error { return e.error }

func (e markedError) Is(target error) bool { return target == e.sentinel }

var sentinels = map[driver.Code]error{
	driver.CodeNoDevice:     ErrNoDevice,
	driver.CodePermission:   fs.ErrPermission,
	driver.CodeNotSupported: ErrNotSupported,
	driver.CodeNoUAR:        ErrUARExhausted,
	driver.CodeExhausted:    ErrExhausted,
	driver.CodeBusy:         ErrBusy,
	driver.CodeClosed:       ErrClosed,
}

// publicError gives a back end's error the types and sentinels of this package.
func publicError(err error) error {
	failed, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return err
	}
	if sentinel := sentinels[failed.Code]; sentinel != nil {
		err = markedError{err, sentinel}
	}
	switch {
	case failed.Code == driver.CodeMemlock:
		return &MemlockError{Needed: failed.Needed, Limit: failed.Limit, cause: err}
	case failed.Opcode != 0:
		return &FirmwareError{Opcode: failed.Opcode, Status: failed.Status, Syndrome: failed.Syndrome, cause: err}
	}
	return err
}

// failed names the step at which the back end gave err, which may be nil.
func (d *Device) failed(step string, err error) error {
	if err == nil {
		return nil
	}
	// The kernel's back end names the adapter and a finer step itself.
	if strings.HasPrefix(err.Error(), d.Name()+": ") {
		return publicError(err)
	}
	return fmt.Errorf("%s on %s: %w", step, d.Name(), publicError(err))
}

// within checks a count against its limit.
func (d *Device) within(what string, asked, allowed int) error {
	switch {
	case asked < 0:
		return failure.Inputf("the number of %s cannot be %d", what, asked)
	case asked > allowed:
		return &LimitError{Device: d.Name(), What: what, Asked: uint64(asked), Allowed: uint64(max(allowed, 0))}
	}
	return nil
}
