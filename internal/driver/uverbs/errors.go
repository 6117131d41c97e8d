//go:build linux

package uverbs

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
)

const oldestKernel = "5.10"

// fail turns the errno of a step into the seam's error.
func (d *device) fail(step string, err error) *driver.Error {
	code, hint := driver.CodeFailed, "the kernel may have logged the reason: see dmesg"
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.EPROTONOSUPPORT, unix.EOPNOTSUPP:
		code, hint = driver.CodeNotSupported, "mlx5ctl devices "+d.name+" shows what the adapter can do"
	case unix.EPERM, unix.EACCES:
		code, hint = driver.CodePermission, "run as root, or see what the container or the security module forbids"
	case unix.ENOMEM, unix.ENOSPC, unix.EAGAIN:
		code, hint = driver.CodeExhausted, "ask for less, or see who holds the adapter's resources with: rdma resource"
	case unix.EMFILE:
		code, hint = driver.CodeExhausted, "raise the limit on open files with ulimit -n"
	case unix.EBUSY:
		code = driver.CodeBusy
	case unix.EIO, unix.ENODEV:
		hint = "the adapter may have been reset or removed: see dmesg"
	}
	return driver.Errorf(code, "%s: %s: %w", d.name, step, err).WithHint("%s", hint)
}

func (d *device) oldKernel(missing string, err error) error {
	return driver.Errorf(driver.CodeNotSupported, "%s: this kernel lacks %s: %w", d.name, missing, err).
		WithHint("mlx5ctl needs Linux %s or later, or a kernel with its RDMA stack", oldestKernel)
}

func (d *device) needDevX(what string) error {
	if d.info.DevX {
		return nil
	}
	return driver.Errorf(driver.CodeNotSupported, "%s: %s needs DevX, which this adapter does not grant", d.name, what).
		WithHint("mlx5ctl devices %s shows what the adapter can do", d.name)
}

// failRoute is fail for a step in which the kernel looks for a peer's MAC.
func (d *device) failRoute(step string, address driver.Address, err error) error {
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.ETIMEDOUT, unix.ENETUNREACH, unix.EHOSTUNREACH, unix.ENODATA, unix.ENXIO, unix.EADDRNOTAVAIL:
		return driver.Errorf(driver.CodeFailed, "%s: %s: no way from GID index %d to %s: %w",
			d.name, step, address.GIDIndex, gidText(address.GID), err).
			WithHint("check that the port's netdev can ping the peer, or choose another --gid-index")
	}
	return d.fail(step, err)
}

// failPin is fail for a step that pins memory. The kernel answers ENOMEM over
// RLIMIT_MEMLOCK and EPERM when that is 0, but gives both for other reasons too.
func (d *device) failPin(step string, err error, memories ...[]byte) error {
	var limit unix.Rlimit
	if !errors.Is(err, unix.ENOMEM) && !errors.Is(err, unix.EPERM) || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return d.fail(step, err)
	}
	needed := pinnedBytes()
	for _, memory := range memories {
		needed += pagesOf(memory).length
	}
	if needed <= limit.Cur || mayLockAnything() {
		return d.fail(step, err)
	}
	return memlockError(d.name+": "+step, err, needed, limit)
}

func memlockError(step string, err error, needed uint64, limit unix.Rlimit) *driver.Error {
	e := driver.Errorf(driver.CodeMemlock, "%s: needs at least %d bytes of locked memory, but the limit is %d",
		step, needed, limit.Cur)
	e.Errno, _ = errors.AsType[unix.Errno](err)
	e.Needed, e.Limit = needed, limit.Cur
	if limit.Max == unix.RLIM_INFINITY {
		return e.WithHint("raise the limit: ulimit -l unlimited")
	}
	if needed <= limit.Max {
		return e.WithHint("raise the limit: ulimit -l %d", limit.Max>>10)
	}
	return e.WithHint("raise the hard limit: memlock in /etc/security/limits.conf, " +
		"LimitMEMLOCK=infinity under systemd, or docker run --ulimit memlock=-1")
}

// pinnedBytes returns what the kernel has charged to this process so far, or 0.
func pinnedBytes() uint64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmPin:")
	var kib uint64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}

// mayLockAnything reports whether this process has CAP_IPC_LOCK where it
// counts: in the first user namespace, which maps every user to itself.
func mayLockAnything() bool {
	var sets [2]unix.CapUserData
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	if unix.Capget(&header, &sets[0]) != nil || sets[0].Effective&(1<<unix.CAP_IPC_LOCK) == 0 {
		return false
	}
	users, err := os.ReadFile("/proc/self/uid_map")
	return err != nil || strings.Join(strings.Fields(string(users)), " ") == "0 0 4294967295"
}
