package dev_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

func TestEveryMMIOModeOnBothUARInterfaces(t *testing.T) {
	host := simHost(t, "")
	b := openSide(host, "sim1", dev.CQOptions{})
	for _, uar := range []dev.UARInterface{dev.UARObject, dev.UARMmap} {
		a := &side{device: must(host.Open("sim0", dev.DeviceOptions{UAR: uar}))}
		if a.device.UARInterface() != uar {
			t.Errorf("asked for the %s interface, got %s", uar, a.device.UARInterface())
		}
		a.pd, a.cq = must(a.device.AllocPD()), must(a.device.CreateCQ(dev.CQOptions{}))
		a.mr = must(a.pd.Alloc(regionSize, dev.MROptions{Access: dev.AllAccess}))
		for _, mode := range []dataplane.MMIOMode{dataplane.MMIOBlueFlame, dataplane.MMIOBlueFlameShared, dataplane.MMIODoorbell} {
			domain := must(a.device.CreateThreadDomain(dev.ThreadDomainOptions{MMIO: mode}))
			qa, qb := connect(a.qp(dev.QPOptions{ThreadDomain: domain}), b.qp(dev.QPOptions{}))
			if qa.MMIO() != mode {
				t.Errorf("asked for %v, got %v", mode, qa.MMIO())
			}
			exercise(t, a, b, qa, nil, qb.Receive.Post)
		}
	}
}

func TestAutoFallsBackToDoorbells(t *testing.T) {
	device := must(simHost(t, "cx4-vf").Open("", dev.DeviceOptions{}))
	if mode := must(device.CreateThreadDomain(dev.ThreadDomainOptions{})).MMIO(); mode != dataplane.MMIODoorbell {
		t.Errorf("without BlueFlame auto chose %v", mode)
	}
}

func TestRegisterExhaustion(t *testing.T) {
	host := simHost(t, "")
	device := must(host.Open("sim0", dev.DeviceOptions{}))
	exhaust := func(device *dev.Device) (domains []*dev.ThreadDomain) {
		for {
			domain, err := device.CreateThreadDomain(dev.ThreadDomainOptions{})
			if errors.Is(err, dev.ErrUARExhausted) {
				return domains
			}
			domains = append(domains, must(domain, err))
		}
	}
	domains := exhaust(device)
	freed := domains[len(domains)/2]
	check(freed.Close())
	if again := exhaust(device); len(again) != 1 || again[0].Register() != freed.Register() {
		t.Errorf("after one register was freed, %d were given", len(again))
	}
	check(device.Close())
	if again := exhaust(must(host.Open("sim0", dev.DeviceOptions{}))); len(again) != len(domains) {
		t.Errorf("a new context got %d registers, and the closed one %d", len(again), len(domains))
	}
}

func TestRegistersFromManyGoroutines(t *testing.T) {
	device := must(simHost(t, "").Open("", dev.DeviceOptions{}))
	var held sync.Map
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 200 {
				domain := must(device.CreateThreadDomain(dev.ThreadDomainOptions{}))
				if _, twice := held.LoadOrStore(domain.Register(), true); twice || domain.Register().Page >= 4 {
					t.Errorf("register %+v is held twice, or lies in a needless page", domain.Register())
				}
				held.Delete(domain.Register())
				check(domain.Close())
			}
		})
	}
	group.Wait()
}

// Whatever the order, no register is held twice, and a page is mapped only when all others are full.
func TestRegisterAllocatorProperty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		uarsPerPage := rapid.SampledFrom([]int{1, 4, 16}).Draw(t, "UARs per page")
		host := dev.OpenSimulatorWithPages(uarsPerPage * 4096)
		defer host.Close()
		device := must(host.Open("", dev.DeviceOptions{}))
		var live []*dev.ThreadDomain
		firstUARs := map[int]dataplane.UARID{}
		for _, step := range rapid.SliceOfN(rapid.IntRange(-200, 100), 1, 150).Draw(t, "steps") {
			if step > 0 && len(live) > 0 {
				i := step % len(live)
				check(live[i].Close())
				live = slices.Delete(live, i, i+1)
				continue
			}
			domain := must(device.CreateThreadDomain(dev.ThreadDomainOptions{}))
			at := domain.Register()
			if _, mapped := firstUARs[at.Page]; !mapped {
				if full := len(firstUARs) * uarsPerPage * 2; len(live) != full || at.Page != len(firstUARs) {
					t.Fatalf("page %d was mapped with %d of %d registers in use", at.Page, len(live), full)
				}
				firstUARs[at.Page] = at.UAR
			}
			if int(at.UAR-firstUARs[at.Page]) >= uarsPerPage || at.Offset != 0x800 && at.Offset != 0xa00 {
				t.Fatalf("%+v is no register of a page that starts with UAR %d", at, firstUARs[at.Page])
			}
			if slices.ContainsFunc(live, func(d *dev.ThreadDomain) bool { return d.Register().UAR == at.UAR && d.Register().Offset == at.Offset }) {
				t.Fatalf("%+v is held twice", at)
			}
			live = append(live, domain)
		}
	})
}

func TestEveryRegisterOfALargePageRings(t *testing.T) {
	host := dev.OpenSimulatorWithPages(64 << 10)
	defer host.Close()
	a, b := openSides(host, dev.CQOptions{})
	for i := range 40 {
		domain := must(a.device.CreateThreadDomain(dev.ThreadDomainOptions{}))
		qp, _ := connect(a.qp(dev.QPOptions{ThreadDomain: domain, Inline: 8}), b.qp(dev.QPOptions{}))
		must(a.run(qp, dataplane.Request{Op: dataplane.OpWrite, Inline: []byte{1}, Remote: b.mr.Remote(i)}))
		if b.mr.Bytes()[i] != 1 || domain.Register().Page != i/32 {
			t.Errorf("register %d lies at %+v, or its write is missing", i, domain.Register())
		}
	}
}
