package dev

import (
	"slices"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

// ThreadDomainOptions describes a thread domain.
type ThreadDomainOptions struct {
	MMIO dataplane.MMIOMode
	// Shared says that the domain's queue pairs belong to different goroutines.
	// Their doorbells then take a lock.
	Shared bool
}

// A ThreadDomain has a doorbell register to itself. Unless it is shared, one
// goroutine at a time posts on its queue pairs, which then need no lock.
type ThreadDomain struct {
	object
	slot     driver.Register
	location RegisterLocation
	register *dataplane.Register
}

// RegisterLocation says where a doorbell register lies.
type RegisterLocation struct {
	// Page counts the system pages that the device has mapped for registers, from 0.
	Page int `json:"page"`
	// UAR is the adapter's number for the 4 KiB of that page which hold the register.
	UAR dataplane.UARID `json:"uar"`
	// Offset is the register's distance in bytes from the start of its UAR.
	Offset int `json:"offset"`
}

// CreateThreadDomain takes a register: a freed one, or else one of a page that is
// already mapped, or else of a new UAR page. When the adapter has no page left it
// fails with [ErrUARExhausted].
func (d *Device) CreateThreadDomain(options ThreadDomainOptions) (*ThreadDomain, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.createThreadDomainLocked(options)
}

func (d *Device) createThreadDomainLocked(options ThreadDomainOptions) (*ThreadDomain, error) {
	if options.MMIO == dataplane.MMIOBlueFlame || options.MMIO == dataplane.MMIOBlueFlameShared {
		if err := d.Require(FeatureBlueFlame); err != nil {
			return nil, err
		}
	}
	td := &ThreadDomain{}
	return built(td, d.buildLocked(&td.object, "thread domain", nil, func() error {
		pageIndex, index, err := d.takeRegister()
		if err != nil {
			return err
		}
		page := d.registers.pages[pageIndex]
		td.onClose(func() error {
			page.taken[index] = false
			return nil
		})
		td.slot = driver.Register{Page: page.Handle, UAR: index / dataplane.RegistersPerUAR, Index: index % dataplane.RegistersPerUAR}
		td.register, err = dataplane.NewRegister(page.UARs[td.slot.UAR], td.slot.Index, options.MMIO, options.Shared)
		if err != nil {
			return failure.Inputf("%w", err)
		}
		td.location = RegisterLocation{Page: pageIndex, UAR: td.register.UAR(), Offset: td.register.Offset()}
		return nil
	}))
}

// MMIO returns the mode in force, which is never auto.
func (td *ThreadDomain) MMIO() dataplane.MMIOMode { return td.register.Mode() }

// Register returns where the domain's register lies.
func (td *ThreadDomain) Register() RegisterLocation { return td.location }

// Close frees the register for the next domain. Its page stays mapped until the
// device is closed.
func (td *ThreadDomain) Close() error { return td.close() }

// registerPool is the UAR pages that a device has mapped for send queues.
type registerPool struct{ pages []registerPage }

type registerPage struct {
	driver.UARPage
	taken []bool // by register, counting through the page's UARs
}

// takeRegister marks the first free register as taken.
func (d *Device) takeRegister() (page, index int, err error) {
	pool := &d.registers
	for page := range pool.pages {
		if index := slices.Index(pool.pages[page].taken, false); index >= 0 {
			pool.pages[page].taken[index] = true
			return page, index, nil
		}
	}
	kind := driver.UARBlueFlame
	if d.caps.BlueFlame != Yes {
		kind = driver.UARDoorbell
	}
	mapped, err := d.backend.AllocUAR(kind)
	if err != nil {
		return 0, 0, d.failed("allocate a doorbell register", err)
	}
	taken := make([]bool, len(mapped.UARs)*dataplane.RegistersPerUAR)
	taken[0] = true
	pool.pages = append(pool.pages, registerPage{mapped, taken})
	return len(pool.pages) - 1, 0, nil
}

// domainOrShared returns given, or else the domain of the queue pairs that name none.
func (d *Device) domainOrShared(given *ThreadDomain) (_ *ThreadDomain, err error) {
	if given != nil {
		return given, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sharedDomain == nil {
		d.sharedDomain, err = d.createThreadDomainLocked(ThreadDomainOptions{Shared: true})
	}
	return d.sharedDomain, err
}
