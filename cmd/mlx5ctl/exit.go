package main

import (
	"context"
	"errors"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

const (
	exitOK          = 0
	exitCheckFailed = 1
	exitBadInput    = 2
	exitUnavailable = 3
	exitRunFailed   = 4
	exitInterrupted = 130
)

// exitCode is the one place that turns an outcome into a status.
func exitCode(err error) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, failure.ErrInput):
		return exitBadInput
	case errors.Is(err, failure.ErrUnavailable):
		return exitUnavailable
	case errors.Is(err, failure.ErrCheck):
		return exitCheckFailed
	}
	return exitRunFailed
}

// errorDocument is the "error" member of a JSON document.
type errorDocument struct {
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// describeError returns nil for a nil error, so that the member is left out.
func describeError(err error) *errorDocument {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return &errorDocument{Message: "interrupted"}
	}
	return &errorDocument{Message: err.Error(), Hint: failure.Hint(err)}
}

func (a *app) printError(err error) {
	described := describeError(err)
	a.tell("mlx5ctl: ", described.Message)
	if described.Hint != "" {
		a.tell("   hint: ", described.Hint)
	}
}
