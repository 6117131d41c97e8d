package hostmem

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
)

func TestAllocPrefersItsNode(t *testing.T) {
	memory, err := Alloc(driver.MemoryRequest{Size: 100, Node: 0})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := Free(memory); err != nil {
			t.Error(err)
		}
	}()
	if page := os.Getpagesize(); len(memory) != 100 || cap(memory) != page || Address(memory)%uint64(page) != 0 {
		t.Errorf("got %d of %d bytes at %#x", len(memory), cap(memory), Address(memory))
	}
	if _, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, 0, 0, 0, 0, 0, 0); errno != 0 {
		t.Skipf("memory policies are not available here: %v", errno)
	}
	policies, err := os.ReadFile("/proc/self/numa_maps")
	if want := fmt.Sprintf("%x prefer:0", Address(memory)); !strings.Contains(string(policies), want) {
		t.Errorf("numa_maps lacks %q (%v)", want, err)
	}
}

func TestImpossibleSizes(t *testing.T) {
	for size, want := range map[int]driver.Code{0: driver.CodeInvalid, -1: driver.CodeInvalid, math.MaxInt: driver.CodeInvalid, 1 << 60: driver.CodeExhausted} {
		if _, err := Alloc(driver.MemoryRequest{Size: size}); driver.CodeOf(err) != want {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
}
