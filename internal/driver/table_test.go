package driver

import (
	"errors"
	"math"
	"slices"
	"syscall"
	"testing"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

func TestTable(t *testing.T) {
	var table Table
	domain := table.Add("domain")
	queue := table.Add(7, domain, 0)
	accept := func(any) error { return nil }

	if _, err := Lookup[int](&table, PD(domain)); CodeOf(err) != CodeInvalid {
		t.Errorf("a handle of another kind gave %v", err)
	}
	if err := table.Remove(domain, accept); CodeOf(err) != CodeBusy {
		t.Errorf("removing what is in use gave %v", err)
	}
	refusal := errors.New("refused")
	if err := table.Remove(queue, func(any) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("a refused removal gave %v", err)
	}
	if got, err := Lookup[int](&table, QP(queue)); got != 7 || !slices.Equal(table.Handles(), []Handle{queue, domain}) {
		t.Errorf("after failed removals the queue is %d, %v and the handles are %v", got, err, table.Handles())
	}
	if err := errors.Join(table.Remove(queue, accept), table.Remove(domain, accept)); err != nil {
		t.Error(err)
	}
	if err := table.Remove(queue, accept); CodeOf(err) != CodeInvalid || table.Add("next") <= queue {
		t.Errorf("a removed handle gave %v, or was issued again", err)
	}
}

func TestSpanStaysInside(t *testing.T) {
	memory := []byte("0123")
	if got, err := (Span{Offset: 1, Length: 3}).In(memory); string(got) != "123" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, span := range []Span{{Offset: 2, Length: 3}, {Offset: -1, Length: 1}, {Length: -1}, {Offset: 5}, {Offset: 1, Length: math.MaxInt}} {
		if _, err := span.In(memory); !errors.Is(err, failure.ErrInput) {
			t.Errorf("%+v gave %v", span, err)
		}
	}
}

func TestErrorKeepsErrnoKindAndHint(t *testing.T) {
	err := Errorf(CodePermission, "open: %w", syscall.EACCES).WithHint("join %s", "rdma")
	if !errors.Is(err, syscall.EACCES) || !errors.Is(err, failure.ErrUnavailable) || failure.Hint(err) != "join rdma" {
		t.Errorf("got %#v", err)
	}
	if plain := Errorf(CodeFirmware, "no"); errors.Is(plain, failure.ErrUnavailable) || plain.Unwrap() != nil {
		t.Errorf("got %#v", plain)
	}
}
