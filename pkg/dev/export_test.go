package dev

import (
	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/relay"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/simdriver"
	"github.com/mlx5ctl/mlx5ctl/internal/sim"
)

// Inspect shows a test the model behind a simulated host.
func (h *Host) Inspect(look func([]*sim.Adapter)) { h.backend.(*simdriver.Host).Inspect(look) }

// WrapBackend lets a test stand between a device and its back end.
func (d *Device) WrapBackend(wrap func(driver.Device) driver.Device) { d.backend = wrap(d.backend) }

// OpenSimulatorWithPages opens software adapters as a host with system pages of that size sees them.
func OpenSimulatorWithPages(size int) *Host {
	backend, err := simdriver.NewHost(simdriver.Config{PageSize: size})
	if err != nil {
		panic(err)
	}
	return &Host{backend: backend, relayed: relay.NewHost(backend)}
}

// EditCaps lets a test give a device the capabilities of an adapter unlike any profile.
func (d *Device) EditCaps(edit func(*Caps)) { edit(&d.caps) }
