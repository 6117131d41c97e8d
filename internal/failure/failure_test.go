package failure

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestKindHintAndCauseSurviveWrapping(t *testing.T) {
	inner := Unavailablef("open: %w", fs.ErrPermission).WithHint("join group %s", "rdma")
	err := fmt.Errorf("bench: %w", Errorf("mlx5_0: %w", inner))

	if !errors.Is(err, ErrUnavailable) || errors.Is(err, ErrInput) || errors.Is(err, ErrCheck) {
		t.Errorf("%v has the wrong kind", err)
	}
	if !errors.Is(err, fs.ErrPermission) {
		t.Errorf("%v lost its cause", err)
	}
	if got := Hint(err); got != "join group rdma" {
		t.Errorf("Hint = %q", got)
	}
	if got := Hint(Errorf("%w", err).WithHint("outer")); got != "outer" {
		t.Errorf("Hint = %q, want the outermost", got)
	}
}
