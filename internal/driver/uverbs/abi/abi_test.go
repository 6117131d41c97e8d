package abi_test

import (
	"testing"

	"github.com/mlx5ctl/mlx5ctl/internal/cheader"
)

func TestABIMatchesCHeaders(t *testing.T) {
	cheader.Check(t, ".", cheader.Options{RequireSource: true})
}
