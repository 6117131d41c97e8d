package dev

import (
	"github.com/mlx5ctl/mlx5ctl/internal/driver/relay"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/simdriver"
)

// OpenSimulatorWithPages opens software adapters as a host with system pages of that size sees them.
func OpenSimulatorWithPages(size int) *Host {
	backend, err := simdriver.NewHost(simdriver.Config{PageSize: size})
	if err != nil {
		panic(err)
	}
	return &Host{backend: backend, relayed: relay.NewHost(backend)}
}
