package dev

import (
	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

func openBackend(HostOptions) (driver.Host, error) {
	return nil, failure.Unavailablef("this build has no back end")
}

// SimProfiles lists the kinds of software adapter, the default first.
func SimProfiles() []string { return []string{"cx7-ib", "cx6-roce", "cx4-vf"} }

// SimFaults lists the faults that can be injected into a software adapter.
func SimFaults() []string { return nil }
