package dev

import (
	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/uverbs"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
	"github.com/mlx5ctl/mlx5ctl/internal/snapshot"
	"github.com/mlx5ctl/mlx5ctl/internal/sysfs"
)

func openBackend(options HostOptions) (driver.Host, error) {
	if options.Sim != nil {
		return nil, failure.Unavailablef("this build has no software adapter")
	}
	if options.Sysfs == "" {
		return uverbs.NewHost(sysfs.Dir("/sys")), nil
	}
	tree, err := snapshot.OpenSysfs(options.Sysfs)
	if err != nil {
		return nil, err
	}
	return uverbs.NewHost(tree), nil
}

// SimProfiles lists the kinds of software adapter, the default first.
func SimProfiles() []string { return []string{"cx7-ib", "cx6-roce", "cx4-vf"} }

// SimFaults lists the faults that can be injected into a software adapter.
func SimFaults() []string { return nil }
