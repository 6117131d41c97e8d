//go:build linux

package proxy

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/hostmem"
)

// sizeSeals keep either side from shrinking memory under the other, which would kill it with SIGBUS.
const sizeSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// pagedSize rounds a request up to whole pages of its kind.
func pagedSize(request driver.MemoryRequest) int {
	page := os.Getpagesize()
	if request.Kind == driver.HugePages {
		page = hostmem.HugePageSize()
	}
	return (request.Size + page - 1) / page * page
}

// createShared makes sealed memory and maps it. The caller closes the file.
func createShared(request driver.MemoryRequest) (memory []byte, file int, err error) {
	flags := unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	if request.Kind == driver.HugePages {
		flags |= unix.MFD_HUGETLB
	}
	if file, err = unix.MemfdCreate("mlx5ctl", flags); err == nil {
		err = unix.Ftruncate(file, int64(pagedSize(request)))
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, sizeSeals)
	}
	if err == nil {
		memory, err = mapShared(file, request.Size)
	}
	if err != nil {
		closeFile(file)
		failed := driver.Errorf(driver.CodeExhausted, "the proxy cannot share %d bytes: %w", request.Size, err)
		if request.Kind == driver.HugePages {
			return nil, noFile, failed.WithHint("raise vm.nr_hugepages with sysctl, or do without huge pages")
		}
		return nil, noFile, failed.WithHint("ask for smaller messages or fewer queues")
	}
	hostmem.Prefer(memory[:cap(memory)], request.Node)
	return memory, file, nil
}

// mapShared maps a sealed file whole, and returns its first size bytes for [hostmem.Free].
// Both sides' mappings start on a page, so a byte has the same page offset in each.
func mapShared(file, size int) ([]byte, error) {
	var stat unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(file), unix.F_GET_SEALS, 0)
	if err := errors.Join(err, unix.Fstat(file, &stat)); err != nil {
		return nil, err
	}
	if seals&sizeSeals != sizeSeals || size <= 0 || stat.Size < int64(size) {
		return nil, errors.New("the memory is not sealed at the size asked for")
	}
	memory, err := unix.Mmap(file, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	if err := unix.Madvise(memory, unix.MADV_DONTFORK); err != nil {
		return nil, errors.Join(err, unix.Munmap(memory))
	}
	return memory[:size], nil
}
