// Package hostmem maps memory that an adapter may reach: outside the Go heap, so
// that it neither moves nor is reused, and hidden from forked children.
package hostmem

import (
	"bufio"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
)

// Alloc maps zeroed host pages or huge pages. The slice has the length asked
// for and the capacity that was mapped.
func Alloc(request driver.MemoryRequest) ([]byte, error) {
	pageSize, flags := os.Getpagesize(), unix.MAP_PRIVATE|unix.MAP_ANONYMOUS
	if request.Kind == driver.HugePages {
		pageSize, flags = HugePageSize(), flags|unix.MAP_HUGETLB
	}
	if request.Size <= 0 || request.Size > math.MaxInt-pageSize {
		return nil, driver.Errorf(driver.CodeInvalid, "cannot allocate %d bytes", request.Size)
	}
	pages := (request.Size + pageSize - 1) / pageSize
	memory, err := unix.Mmap(-1, 0, pages*pageSize, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil && request.Kind == driver.HugePages {
		return nil, driver.Errorf(driver.CodeExhausted, "map %d huge pages of %d KiB: %w", pages, pageSize>>10, err).
			WithHint("raise vm.nr_hugepages by %d with sysctl, or do without huge pages", pages)
	}
	if err != nil {
		return nil, driver.Errorf(driver.CodeExhausted, "map %d bytes: %w", request.Size, err).
			WithHint("ask for smaller messages or fewer queues")
	}
	if err := unix.Madvise(memory, unix.MADV_DONTFORK); err != nil {
		_ = unix.Munmap(memory) // The first error is the one to report.
		return nil, driver.Errorf(driver.CodeFailed, "hide memory from forked children: %w", err)
	}
	Prefer(memory, request.Node)
	return memory[:request.Size], nil
}

// Free unmaps what [Alloc] returned.
func Free(memory []byte) error {
	if err := unix.Munmap(memory[:cap(memory)]); err != nil {
		return driver.Errorf(driver.CodeFailed, "unmap %d bytes: %w", cap(memory), err)
	}
	return nil
}

// HugePageSize returns the size of the system's default huge page.
func HugePageSize() int {
	const usual = 2 << 20
	file, err := os.Open("/proc/meminfo")
	if err != nil {
		return usual
	}
	defer func() { _ = file.Close() }()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var kib int
		if _, err := fmt.Sscanf(lines.Text(), "Hugepagesize: %d kB", &kib); err == nil && kib > 0 {
			return kib << 10
		}
	}
	return usual
}
