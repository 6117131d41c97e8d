package dev_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
	"github.com/mlx5ctl/mlx5ctl/internal/sim"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

// expectRefusal looks for each of the words in the error or its hint.
func expectRefusal(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want an error of kind %q with %q", err, kind, words)
		return
	}
	for _, word := range words {
		if text := err.Error() + "; " + failure.Hint(err); !strings.Contains(text, word) {
			t.Errorf("%q lacks %q", text, word)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func (s *side) tryQP(options dev.QPOptions) error {
	options.SendCQ = s.cq
	return errOf(s.pd.CreateQP(options))
}

func TestCaps(t *testing.T) {
	const yes, no, unknown = dev.Yes, dev.No, dev.Unknown
	cx7 := must(simHost(t, "cx7-ib").Open("", dev.DeviceOptions{})).Caps()
	cx4 := must(simHost(t, "cx4-vf").Open("", dev.DeviceOptions{})).Caps()
	for feature, want := range map[dev.Feature][2]dev.Support{
		dev.FeatureDevX: {yes, no}, dev.FeatureBlueFlame: {yes, no}, dev.FeatureKSM: {yes, unknown},
		dev.FeatureMPRQ: {yes, unknown}, dev.FeatureRMP: {yes, unknown}, dev.FeatureDC: {yes, unknown},
		dev.FeatureDCTagMatching: {yes, unknown}, dev.FeatureTagMatching: {yes, no}, dev.FeatureAtomics: {yes, yes},
		dev.FeatureMaskedAtomics: {yes, unknown}, dev.FeatureIndirectAtomics: {yes, unknown},
		dev.FeatureIndirectKeys: {yes, no}, dev.FeatureDeviceMemory: {yes, no}, dev.FeatureCompactAV: {yes, unknown},
	} {
		if got := [2]dev.Support{cx7.Has(feature), cx4.Has(feature)}; got != want || dev.UnknownCaps().Has(feature) != unknown {
			t.Errorf("%s is %v on a ConnectX-7 and a ConnectX-4 VF, want %v", feature, got, want)
		}
	}
}

func TestMissingCapabilitiesAreNamed(t *testing.T) {
	s := openSide(simHost(t, "cx4-vf"), "", dev.CQOptions{})
	for _, refused := range []struct {
		feature dev.Feature
		err     error
	}{
		{dev.FeatureDevX, errOf(s.device.CreateCQ(dev.CQOptions{Objects: dev.ObjectsDevX}))},
		{dev.FeatureDevX, errOf(s.device.CreateChannel(dev.ObjectsDevX))},
		{dev.FeatureDevX, errOf(s.pd.CreateSRQ(dev.SRQOptions{Topology: dev.TopologyCyclic}))},
		{dev.FeatureDevX, errOf(s.mr.CreateKSMKey(0))},
		{dev.FeatureBlueFlame, errOf(s.device.CreateThreadDomain(dev.ThreadDomainOptions{MMIO: dataplane.MMIOBlueFlame}))},
		{dev.FeatureIndirectKeys, errOf(s.pd.CreateIndirectKey(4))},
		{dev.FeatureIndirectKeys, s.tryQP(dev.QPOptions{UMR: true})},
		{dev.FeatureMaskedAtomics, s.tryQP(dev.QPOptions{MaskedAtomics: true})},
		{dev.FeatureDeviceMemory, errOf(s.pd.AllocDeviceMemory(dev.DeviceMemoryOptions{}))},
	} {
		expectRefusal(t, refused.err, dev.ErrNotSupported, "capability "+string(refused.feature))
		if lack, ok := errors.AsType[*dev.NotSupportedError](refused.err); !ok || lack.Feature != refused.feature || !errors.Is(lack, failure.ErrUnavailable) {
			t.Errorf("for %s the error is %#v", refused.feature, refused.err)
		}
	}
	expectRefusal(t, s.tryQP(dev.QPOptions{Transport: dataplane.UD, Underlay: 0x48}), dev.ErrNotSupported, "IPoIB offload")
}

// The number that a refusal calls allowed is allowed, and one more is not.
func TestLimitsAreExact(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{})
	for name, attempt := range map[string]func(n int) error{
		"send depth":        func(n int) error { return s.tryQP(dev.QPOptions{SendDepth: n}) },
		"deep inline sends": func(n int) error { return s.tryQP(dev.QPOptions{SendDepth: n, Inline: 150}) },
		"receive depth":     func(n int) error { return s.tryQP(dev.QPOptions{ReceiveDepth: n}) },
		"inline":            func(n int) error { return s.tryQP(dev.QPOptions{Inline: n}) },
		"UD inline":         func(n int) error { return s.tryQP(dev.QPOptions{Transport: dataplane.UD, Inline: n}) },
		"DC inline":         func(n int) error { return s.tryQP(dev.QPOptions{Transport: dataplane.DCI, Inline: n}) },
		"UMR inline":        func(n int) error { return s.tryQP(dev.QPOptions{UMR: true, Inline: n}) },
		"gather":            func(n int) error { return s.tryQP(dev.QPOptions{SendSegments: n}) },
		"DC gather":         func(n int) error { return s.tryQP(dev.QPOptions{Transport: dataplane.DCI, SendSegments: n}) },
		"scatter":           func(n int) error { return s.tryQP(dev.QPOptions{ReceiveSegments: n}) },
		"reads":             func(n int) error { return s.tryQP(dev.QPOptions{Reads: n}) },
		"SRQ depth":         func(n int) error { return errOf(s.pd.CreateSRQ(dev.SRQOptions{Depth: n})) },
		"SRQ scatter":       func(n int) error { return errOf(s.pd.CreateSRQ(dev.SRQOptions{Segments: n})) },
		"key entries":       func(n int) error { return errOf(s.pd.CreateIndirectKey(n)) },
		"device memory":     func(n int) error { return errOf(s.pd.AllocDeviceMemory(dev.DeviceMemoryOptions{Segments: n})) },
	} {
		limit, ok := errors.AsType[*dev.LimitError](attempt(1 << 40))
		if !ok || limit.Asked != 1<<40 {
			t.Errorf("%s: far too much gave %v", name, attempt(1<<40))
			continue
		}
		most := int(limit.Allowed)
		if _, over := errors.AsType[*dev.LimitError](attempt(most + 1)); !over {
			t.Errorf("%s: %v, yet one more gave %v", name, limit, attempt(most+1))
		}
		if err := attempt(most); err != nil {
			t.Errorf("%s: %v, yet that gave %v", name, limit, err)
		}
		expectRefusal(t, attempt(-1), failure.ErrInput, "-1")
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	host := simHost(t, "cx6-roce")
	s, other := openSides(host, dev.CQOptions{})
	cyclic := must(s.pd.CreateSRQ(dev.SRQOptions{Topology: dev.TopologyCyclic}))
	strided := must(s.pd.CreateSRQ(dev.SRQOptions{Topology: dev.TopologyListMP, CQ: s.cq, StrideSize: 1024}))
	for words, err := range map[string]error{
		`unknown UAR interface "bar"`:    errOf(host.Open("", dev.DeviceOptions{UAR: "bar"})),
		`unknown kind of object "raw"`:   errOf(s.device.CreateCQ(dev.CQOptions{Objects: "raw"})),
		"cannot have 96 bytes":           errOf(s.device.CreateCQ(dev.CQOptions{EntrySize: 96})),
		"entries in a completion queue":  errOf(s.device.CreateCQ(dev.CQOptions{Entries: 1 << 30})),
		"a shared register needs bf-mt":  errOf(s.device.CreateThreadDomain(dev.ThreadDomainOptions{MMIO: dataplane.MMIOBlueFlame, Shared: true})),
		"cannot have 0 bytes":            errOf(s.pd.Alloc(0, dev.MROptions{})),
		"name no right":                  errOf(s.pd.Alloc(1, dev.MROptions{Access: 0x40})),
		"lie outside memory":             errOf(s.mr.Subregion(s.pd, regionSize, 1, 0)),
		"needs a completion queue":       errOf(s.pd.CreateQP(dev.QPOptions{})),
		"of another context":             errOf(s.pd.CreateQP(dev.QPOptions{SendCQ: other.cq})),
		"is a DevX object":               s.tryQP(dev.QPOptions{SRQ: cyclic, Objects: dev.ObjectsVerbs}),
		"does not fit a stride of 1024":  s.tryQP(dev.QPOptions{SRQ: strided}),
		"UD cannot use a multi-packet":   s.tryQP(dev.QPOptions{SRQ: strided, Transport: dataplane.UD}),
		"receives nothing":               s.tryQP(dev.QPOptions{SRQ: cyclic, Transport: dataplane.DCI}),
		"an MTU cannot be 1500":          s.tryQP(dev.QPOptions{Route: dev.Route{MTU: 1500}}),
		"must be from 0 to 7":            s.tryQP(dev.QPOptions{Route: dev.Route{SL: 8}}),
		"no GID at index 99":             s.tryQP(dev.QPOptions{Route: dev.Route{GIDIndex: new(99)}}),
		"retry count is 8":               s.tryQP(dev.QPOptions{Timers: dev.Timers{Retries: new(8)}}),
		"cannot have transport":          s.tryQP(dev.QPOptions{Transport: dataplane.DCT}),
		"both a shared receive queue":    s.tryQP(dev.QPOptions{SRQ: cyclic, ReceiveDepth: 1}),
		"UD can only send and receive":   s.tryQP(dev.QPOptions{Transport: dataplane.UD, UMR: true}),
		"only a UD queue pair has":       s.tryQP(dev.QPOptions{QKey: 1}),
		`unknown SRQ topology "ring"`:    errOf(s.pd.CreateSRQ(dev.SRQOptions{Topology: "ring"})),
		"cannot have 12 strides":         errOf(s.pd.CreateSRQ(dev.SRQOptions{Topology: dev.TopologyListMP, Strides: 12})),
		"cannot have 5000 bytes":         errOf(s.pd.CreateKSMKey(5000, []dev.Piece{{MR: s.mr}}, 0)),
		"no multiple of its size":        errOf(s.pd.CreateKSMKey(4096, []dev.Piece{{MR: s.mr, Offset: 8}}, 0)),
		"leaves its region":              errOf(s.pd.CreateKSMKey(4096, []dev.Piece{{MR: s.mr, Offset: regionSize}}, 0)),
		`unknown profile "cx9"`:          errOf(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{Profile: "cx9"}})),
		"a sysfs tree of their own":      errOf(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}, Sysfs: "."})),
		"needs a completion queue and a": errOf(s.pd.CreateDCT(dev.DCTOptions{CQ: s.cq})),
	} {
		expectRefusal(t, err, failure.ErrInput, words)
	}
}

func TestBadPeersAreNamed(t *testing.T) {
	a, b := openSides(simHost(t, "cx6-roce"), dev.CQOptions{})
	qa, qb := a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{})
	for words, spoil := range map[string]func(*dev.Endpoint){
		"cannot reach a peer on": func(e *dev.Endpoint) { e.LinkLayer = dev.LinkInfiniBand },
		"has no GID":             func(e *dev.Endpoint) { e.GID = dev.GID{} },
		"RoCE v1":                func(e *dev.Endpoint) { e.GIDType = dev.GIDRoCEv1 },
		"cannot reach fe80::1":   func(e *dev.Endpoint) { e.GID = dev.GID{0: 0xfe, 1: 0x80, 15: 1} },
		"MTU cannot be 0":        func(e *dev.Endpoint) { e.MTU = 0 },
		"queue pair number":      func(e *dev.Endpoint) { e.QPN = 1 << 24 },
		"sequence number":        func(e *dev.Endpoint) { e.PSN = 1 << 24 },
	} {
		peer := qb.Endpoint()
		spoil(&peer)
		expectRefusal(t, qa.Connect(peer), failure.ErrInput, words)
	}
	connect(qa, qb)
	exercise(t, a, b, qa, nil, qb.Receive.Post)
}

func TestOpenByEveryName(t *testing.T) {
	host := simHost(t, "cx6-roce")
	info := host.Devices()[1]
	for _, name := range []string{"sim1", info.Ports[0].Netdev, info.PCI.Address} {
		if got := must(host.Open(name, dev.DeviceOptions{})).Name(); got != "sim1" {
			t.Errorf("%q opened %s", name, got)
		}
	}
	expectRefusal(t, errOf(host.Open("sim2", dev.DeviceOptions{})), dev.ErrNoDevice, "sim2")
	empty := must(dev.OpenHost(dev.HostOptions{Sysfs: t.TempDir()}))
	defer empty.Close()
	expectRefusal(t, errOf(empty.Open("", dev.DeviceOptions{})), dev.ErrNoDevice, "--sim")
}

func TestPortDown(t *testing.T) {
	host := simHost(t, "")
	s := openSide(host, "sim0", dev.CQOptions{})
	expectRefusal(t, s.tryQP(dev.QPOptions{Route: dev.Route{Port: 2}}), failure.ErrUnavailable, "no port 2")

	host.Inspect(func(adapters []*sim.Adapter) { adapters[0].SetLink(false) })
	err := must(s.device.NextEvent(deadline(t))).Err()
	expectRefusal(t, err, err, "sim0: port 1 went down", "cable")
	expectRefusal(t, s.tryQP(dev.QPOptions{}), failure.ErrUnavailable, "port 1 of sim0 is down", "cable")

	host.Inspect(func(adapters []*sim.Adapter) { adapters[0].SetLink(true) })
	if event := must(s.device.NextEvent(deadline(t))); event.Kind != dev.EventPortActive || event.Err() != nil {
		t.Errorf("plugging the cable gave %+v", event)
	}
}

// A refuser fails every new protection domain.
type refuser struct {
	driver.Device
	err error
}

func (r refuser) AllocPD() (driver.PD, error) { return 0, r.err }

func TestAnErrorNamesTheAdapterOnceAndKeepsItsHint(t *testing.T) {
	device := must(simHost(t, "").Open("sim0", dev.DeviceOptions{}))
	for message, want := range map[string]string{
		"sim0: pin 8 bytes: no": "sim0: pin 8 bytes: no", "no": "allocate a protection domain on sim0: no",
	} {
		device.WrapBackend(func(backend driver.Device) driver.Device {
			return refuser{backend, &driver.Error{Code: driver.CodeMemlock, Message: message, Remedy: "raise it"}}
		})
		err := errOf(device.AllocPD())
		if got, ok := errors.AsType[*dev.MemlockError](err); !ok || err.Error() != want || got.Hint() != "raise it" {
			t.Errorf("%q became %v", message, err)
		}
	}
}
