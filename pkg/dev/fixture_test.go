package dev_test

import (
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/mlx5ctl/mlx5ctl/internal/sim"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

const patience = 30 * time.Second

func simHost(t testing.TB, profile string, faults ...string) *dev.Host {
	host := must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{Profile: profile, Faults: faults}}))
	t.Cleanup(func() {
		if err := host.Close(); err != nil {
			t.Error(err)
		}
		host.Inspect(func(adapters []*sim.Adapter) {
			for _, a := range adapters {
				if left := a.Objects(); len(left) > 0 {
					t.Errorf("%s still holds %v", a.Name, left)
				}
				// Hardware would keep quiet about these.
				if c := a.Counters(); c.DroppedDoorbells+c.EarlyDoorbells+c.BlueFlameMismatches+c.UnfencedWQEs > 0 {
					t.Errorf("%s saw %d dropped and %d early doorbells, %d wrong copies and %d unfenced WQEs",
						a.Name, c.DroppedDoorbells, c.EarlyDoorbells, c.BlueFlameMismatches, c.UnfencedWQEs)
				}
			}
		})
	})
	return host
}

// A side is one adapter with what most tests need on it.
type side struct {
	device *dev.Device
	pd     *dev.PD
	cq     *dev.CQ
	mr     *dev.MR
}

const regionSize = 256 << 10

func openSide(host *dev.Host, name string, cq dev.CQOptions) *side {
	s := &side{device: must(host.Open(name, dev.DeviceOptions{}))}
	s.pd, s.cq = must(s.device.AllocPD()), must(s.device.CreateCQ(cq))
	s.mr = must(s.pd.Alloc(regionSize, dev.MROptions{Access: dev.AllAccess}))
	return s
}

func openSides(host *dev.Host, cq dev.CQOptions) (a, b *side) {
	return openSide(host, "sim0", cq), openSide(host, "sim1", cq)
}

func (s *side) qp(options dev.QPOptions) *dev.QP {
	options.SendCQ = s.cq
	return must(s.pd.CreateQP(options))
}

func connect(a, b *dev.QP) (*dev.QP, *dev.QP) {
	check(errors.Join(a.Connect(b.Endpoint()), b.Connect(a.Endpoint())))
	return a, b
}

// next waits for one completion.
func (s *side) next() (dataplane.Completion, error) {
	var out [1]dataplane.Completion
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if n, err := s.cq.Poll(out[:]); n > 0 || err != nil {
			return out[0], err
		}
	}
	return out[0], fmt.Errorf("no completion on %s in %v", s.device.Name(), patience)
}

// run posts a signalled request and waits for it.
func (s *side) run(qp *dev.QP, request dataplane.Request) (dataplane.Completion, error) {
	request.Flags |= dataplane.Signaled
	if err := qp.Send.Post(&request); err != nil {
		return dataplane.Completion{}, err
	}
	return s.next()
}

func (s *side) local(offset, length int) []dataplane.Segment {
	return []dataplane.Segment{s.mr.Segment(offset, length)}
}

// fill writes a pattern that repeats at no power of two.
func fill(buffer []byte, seed int) []byte {
	for i := range buffer {
		buffer[i] = byte((i+seed)%251 + 1)
	}
	return buffer
}

// forEachKind runs a test on every profile, with each kind of object that the profile has.
func forEachKind(t *testing.T, test func(t *testing.T, host *dev.Host, objects dev.Objects)) {
	for _, profile := range dev.SimProfiles() {
		for _, objects := range []dev.Objects{dev.ObjectsVerbs, dev.ObjectsDevX} {
			if profile != "cx4-vf" || objects == dev.ObjectsVerbs {
				t.Run(profile+"/"+string(objects), func(t *testing.T) { test(t, simHost(t, profile), objects) })
			}
		}
	}
}

// Property tests are seeded, so that a failure repeats; -rapid.seed=0 explores.
func init() { check(flag.Set("rapid.seed", "1")) }
