package dev_test

import (
	"testing"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

// These tests cover rules of real adapters that traffic on the software one would not show.

// A spy notes the last request of each kind.
type spy struct {
	driver.Device
	mr  driver.MRRequest
	ksm driver.KSMKeyRequest
	srq driver.SRQRequest
	qp  driver.QPRequest
}

func spyOn(device *dev.Device) *spy {
	s := &spy{}
	device.WrapBackend(func(backend driver.Device) driver.Device {
		s.Device = backend
		return s
	})
	return s
}

func (s *spy) RegisterMR(request driver.MRRequest) (driver.KeyReply, error) {
	s.mr = request
	return s.Device.RegisterMR(request)
}

func (s *spy) CreateKSMKey(request driver.KSMKeyRequest) (driver.KeyReply, error) {
	s.ksm = request
	return s.Device.CreateKSMKey(request)
}

func (s *spy) CreateSRQ(request driver.SRQRequest) (driver.SRQReply, error) {
	s.srq = request
	return s.Device.CreateSRQ(request)
}

// CreateQP drops the underlay, which the software adapter would refuse.
func (s *spy) CreateQP(request driver.QPRequest) (driver.QPReply, error) {
	s.qp, request.Underlay = request, 0
	return s.Device.CreateQP(request)
}

func TestRelaxedOrderingIsGivenWhereFirmwareDemandsIt(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{})
	seen := spyOn(s.device)
	for demanded, support := range map[bool]dev.Support{false: dev.No, true: dev.Yes} {
		s.device.EditCaps(func(c *dev.Caps) { c.RelaxedOrderingOnly = support })
		mr := must(s.pd.Alloc(4096, dev.MROptions{}))
		must(mr.CreateKSMKey(0))
		for what, access := range map[string]driver.Access{"region": seen.mr.Access, "KSM key": seen.ksm.Access} {
			if relaxed := access&driver.AccessRelaxedOrdering != 0; relaxed != demanded || mr.RelaxedOrdering() != demanded {
				t.Errorf("with the capability at %s, a %s has access %#x", support, what, access)
			}
		}
	}
}

func TestAMultiPacketQueueHasRoomForWhatAnAdapterNeeds(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{})
	seen := spyOn(s.device)
	for _, topology := range []dev.Topology{dev.TopologyListMP, dev.TopologyCyclicMP} {
		srq := must(s.pd.CreateSRQ(dev.SRQOptions{Topology: topology, Depth: 1, CQ: s.cq}))
		if srq.Room() < 33 || seen.srq.Entries != 64 {
			t.Errorf("%s has room for %d WQEs in a ring of %d", topology, srq.Room(), seen.srq.Entries)
		}
	}
}

func TestAMultiPacketQueueRefusesScatterToCQE(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{EntrySize: 128})
	rc := must(s.pd.CreateSRQ(dev.SRQOptions{Topology: dev.TopologyListMP, CQ: s.cq}))
	dc := must(s.pd.CreateSRQ(dev.SRQOptions{Topology: dev.TopologyListMP, CQ: s.cq, DC: true}))
	for _, err := range []error{
		s.tryQP(dev.QPOptions{SRQ: rc, ScatterToCQE: true}),
		s.tryQP(dev.QPOptions{SRQ: rc, ScatterReplies: true}),
		errOf(s.pd.CreateDCT(dev.DCTOptions{CQ: s.cq, SRQ: dc, ScatterToCQE: true})),
	} {
		expectRefusal(t, err, failure.ErrInput, "no stride", "ScatterToCQE")
	}
}

func TestScatteredRepliesBringScatteredReceivesAsInTheKernel(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{})
	seen := spyOn(s.device)
	for _, objects := range []dev.Objects{dev.ObjectsVerbs, dev.ObjectsDevX} {
		if s.qp(dev.QPOptions{Objects: objects, ScatterReplies: true}); !seen.qp.ScatterToCQE {
			t.Errorf("a %s queue pair scatters only replies", objects)
		}
	}
}

func TestAnUnderlayQueuePairTakesNoOrdinaryWQEs(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{})
	seen := spyOn(s.device)
	qp := s.qp(dev.QPOptions{Transport: dataplane.UD, Underlay: 0x48})
	if seen.qp.Underlay != 0x48 || qp.Send != nil || qp.Receive != nil {
		t.Errorf("on underlay %v the queues are %p and %p", seen.qp.Underlay, qp.Send, qp.Receive)
	}
	check(qp.Reset())
}
