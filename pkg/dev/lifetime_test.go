package dev_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/sim"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

type closer interface{ Close() error }

// makeEverything makes one object of each kind, later ones on earlier ones, and stops at an error.
func makeEverything(device *dev.Device, objects dev.Objects) (made []closer, err error) {
	defer func() {
		if stopped := recover(); stopped != nil {
			err = stopped.(error)
		}
	}()
	pd := keep(&made, must(device.AllocPD()))
	domain := keep(&made, must(device.CreateThreadDomain(dev.ThreadDomainOptions{})))
	channel := keep(&made, must(device.CreateChannel(objects)))
	cq := keep(&made, must(device.CreateCQ(dev.CQOptions{Channel: channel})))
	mr := keep(&made, must(pd.Alloc(8192, dev.MROptions{Access: dev.AllAccess})))
	srq := keep(&made, must(pd.CreateSRQ(dev.SRQOptions{Objects: objects})))
	keep(&made, must(mr.CreateKSMKey(dev.AllAccess)))
	keep(&made, must(mr.Subregion(pd, 1, 1, 0)))
	keep(&made, must(pd.CreateIndirectKey(1)))
	keep(&made, must(pd.AllocDeviceMemory(dev.DeviceMemoryOptions{})))
	keep(&made, must(pd.CreateDCT(dev.DCTOptions{CQ: cq, SRQ: srq})))
	keep(&made, must(pd.CreateQP(dev.QPOptions{SendCQ: cq, SRQ: srq, ThreadDomain: domain})))
	keep(&made, must(pd.CreateQP(dev.QPOptions{Transport: dataplane.UD, SendCQ: cq, ThreadDomain: domain})))
	return made, nil
}

func keep[T closer](list *[]closer, object T) T {
	*list = append(*list, object)
	return object
}

func closeAll(objects []closer) {
	for _, object := range slices.Backward(objects) {
		check(object.Close())
	}
}

func liveObjects(host *dev.Host) (counts map[string]int) {
	host.Inspect(func(adapters []*sim.Adapter) { counts = adapters[0].Objects() })
	return counts
}

// unforkable counts the bytes mapped with MADV_DONTFORK, as all rings and buffers are.
func unforkable() (kib int) {
	for mapping := range bytes.SplitSeq(must(os.ReadFile("/proc/self/smaps")), []byte("\nSize:")) {
		if bytes.Contains(mapping, []byte(" dc ")) {
			size := 0
			for _, digit := range bytes.Fields(mapping)[0] {
				size = size*10 + int(digit-'0')
			}
			kib += size
		}
	}
	return kib
}

func TestClosingTheHostLeavesNothing(t *testing.T) {
	if os.Getenv("MLX5CTL_TEST_EMULATED") != "" {
		t.Skip("qemu-user ignores MADV_DONTFORK, by which this test finds the mappings")
	}
	mapped, goroutines := unforkable(), runtime.NumGoroutine()
	host := simHost(t, "")
	for _, objects := range []dev.Objects{dev.ObjectsVerbs, dev.ObjectsDevX} {
		made := must(makeEverything(must(host.Open("sim0", dev.DeviceOptions{})), objects))
		defer closeAll(made) // which must then do nothing
	}
	if unforkable() <= mapped {
		t.Fatal("the rings are not hidden from forked children")
	}
	check(host.Close())
	if left := unforkable() - mapped; left != 0 {
		t.Errorf("%d KiB are still mapped", left)
	}
	for end := time.Now().Add(patience); runtime.NumGoroutine() > goroutines; runtime.Gosched() {
		if time.Now().After(end) {
			t.Fatal("a goroutine is left")
		}
	}
	if _, err := host.Open("", dev.DeviceOptions{}); !errors.Is(err, dev.ErrClosed) {
		t.Errorf("Open on a closed host gave %v", err)
	}
}

func TestObjectsInUseStayIntact(t *testing.T) {
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	domain := must(a.device.CreateThreadDomain(dev.ThreadDomainOptions{}))
	qa, qb := connect(a.qp(dev.QPOptions{ThreadDomain: domain}), b.qp(dev.QPOptions{}))
	for _, used := range []closer{a.pd, a.cq, domain} {
		if err := used.Close(); !errors.Is(err, dev.ErrBusy) {
			t.Errorf("closing a %T in use gave %v", used, err)
		}
	}
	exercise(t, a, b, qa, nil, qb.Receive.Post)
	closeAll([]closer{a.pd, a.cq, domain, a.mr, qa, qa})
	if err := qa.Reset(); !errors.Is(err, dev.ErrClosed) {
		t.Errorf("Reset of a closed queue pair gave %v", err)
	}
	if _, err := a.pd.Alloc(1, dev.MROptions{}); !errors.Is(err, dev.ErrClosed) {
		t.Errorf("Alloc in a closed domain gave %v", err)
	}
}

// A flaky back end fails the call that its countdown reaches 0 on.
type flaky struct {
	driver.Device
	countdown int
	frees     bool // Destroy counts and fails, instead of the calls that make things
}

var errFlaky = &driver.Error{Code: driver.CodeMemlock, Message: "out of locked memory", Needed: 2, Limit: 1}

func try[R, T any](f *flaky, call func(R) (T, error), request R) (none T, _ error) {
	if !f.frees {
		if f.countdown--; f.countdown == 0 {
			return none, errFlaky
		}
	}
	return call(request)
}

func (f *flaky) AllocMemory(r driver.MemoryRequest) (driver.Mapping, error) {
	return try(f, f.Device.AllocMemory, r)
}
func (f *flaky) RegisterMR(r driver.MRRequest) (driver.KeyReply, error) {
	return try(f, f.Device.RegisterMR, r)
}
func (f *flaky) CreateCQ(r driver.CQRequest) (driver.CQReply, error) {
	return try(f, f.Device.CreateCQ, r)
}
func (f *flaky) CreateSRQ(r driver.SRQRequest) (driver.SRQReply, error) {
	return try(f, f.Device.CreateSRQ, r)
}
func (f *flaky) CreateQP(r driver.QPRequest) (driver.QPReply, error) {
	return try(f, f.Device.CreateQP, r)
}
func (f *flaky) CreateDCT(r driver.DCTRequest) (driver.DCTReply, error) {
	return try(f, f.Device.CreateDCT, r)
}

func (f *flaky) ModifyQP(qp driver.QP, t driver.Transition) error {
	_, err := try(f, func(t driver.Transition) (bool, error) { return true, f.Device.ModifyQP(qp, t) }, t)
	return err
}

func (f *flaky) Destroy(handle driver.Handle) error {
	if f.frees {
		if f.countdown--; f.countdown == 0 {
			return errFlaky
		}
	}
	return f.Device.Destroy(handle)
}

func makeFlaky(device *dev.Device) *flaky {
	f := &flaky{}
	device.WrapBackend(func(backend driver.Device) driver.Device {
		f.Device = backend
		return f
	})
	return f
}

func TestAFailedConstructorUndoesItsSteps(t *testing.T) {
	host := simHost(t, "")
	device := must(host.Open("sim0", dev.DeviceOptions{}))
	// The first round leaves what the device keeps for good: UAR pages and doorbell records.
	closeAll(must(makeEverything(device, dev.ObjectsDevX)))
	objects, mapped, backend := liveObjects(host), unforkable(), makeFlaky(device)
	for failing := 1; ; failing++ {
		backend.countdown = failing
		made, err := makeEverything(device, dev.ObjectsDevX)
		closeAll(made)
		if left := liveObjects(host); !maps.Equal(left, objects) || unforkable() != mapped {
			t.Fatalf("after call %d failed there are %v, not %v, or memory is left", failing, left, objects)
		}
		if err == nil && failing > 10 {
			return
		}
		if memlock, ok := errors.AsType[*dev.MemlockError](err); !ok || memlock.Needed != 2 || memlock.Limit != 1 {
			t.Fatalf("when call %d failed the error was %v", failing, err)
		}
	}
}

func TestAFailedFreeLeavesTheObjectIntact(t *testing.T) {
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	qa, qb := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
	backend := makeFlaky(a.device)
	for _, object := range []closer{qa, a.mr} {
		backend.frees, backend.countdown = true, 1
		if err := object.Close(); !errors.Is(err, errFlaky) {
			t.Errorf("closing a %T gave %v", object, err)
		}
	}
	exercise(t, a, b, qa, nil, qb.Receive.Post)
	closeAll([]closer{a.pd, a.cq, a.mr, qa})
}

func TestAFailedConnectCanBeTriedAgain(t *testing.T) {
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	qa, qb := a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{})
	sent := qa.Endpoint()
	makeFlaky(a.device).countdown = 2 // the step to RTS
	if err := qa.Connect(qb.Endpoint()); !errors.Is(err, errFlaky) {
		t.Fatalf("Connect gave %v", err)
	}
	check(errors.Join(qa.Connect(qb.Endpoint()), qb.Connect(sent)))
	exercise(t, a, b, qa, nil, qb.Receive.Post)
}

func TestCallerOwnedMemory(t *testing.T) {
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	qa, _ := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
	memory := must(unix.Mmap(-1, 0, 3*4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	mr := must(b.pd.Register(memory[4001:9001], dev.MROptions{Access: dataplane.RemoteWrite, RelaxedOrdering: true}))
	sent := fill(a.mr.Bytes()[:5000], 0)
	must(a.run(qa, dataplane.Request{Op: dataplane.OpWrite, Local: a.local(0, 5000), Remote: mr.Remote(0)}))
	check(mr.Close())
	if !bytes.Equal(memory[4001:9001], sent) || !mr.RelaxedOrdering() {
		t.Error("the caller's memory lacks the write, or was registered strictly ordered")
	}
	check(unix.Munmap(memory))
	if _, err := a.run(qa, dataplane.Request{Op: dataplane.OpWrite, Local: a.local(0, 8), Remote: mr.Remote(0)}); err == nil {
		t.Error("a closed region could be written")
	}
}

func TestHugePages(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{})
	mr, err := s.pd.Alloc(100, dev.MROptions{HugePages: true, NUMANode: new(0)})
	// Most hosts have none reserved; then the refusal is what is tested.
	if err != nil {
		expectRefusal(t, err, dev.ErrExhausted, "huge pages", "vm.nr_hugepages")
	} else if mr.Addr()%(2<<20) != 0 || len(mr.Bytes()) != 100 {
		t.Errorf("got %d bytes at %#x", len(mr.Bytes()), mr.Addr())
	}
}
