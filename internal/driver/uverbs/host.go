//go:build linux

package uverbs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/devx"
)

const verbsClass = "class/infiniband_verbs"

type host struct {
	sysfs fs.FS
	nodes string // the directory of device nodes
}

// NewHost returns the adapters of the running kernel, whose /sys is sysfs.
func NewHost(sysfs fs.FS) driver.Host { return host{sysfs: sysfs, nodes: "/dev/infiniband"} }

func (h host) Sysfs() fs.FS    { return h.sysfs }
func (host) Simulated() bool   { return false }
func (host) Path() driver.Path { return driver.PathDirect }
func (host) Close() error      { return nil }

func (h host) Open(request driver.OpenRequest) (driver.Device, error) {
	n, err := h.openNode(request.Name)
	if err != nil {
		return nil, err
	}
	d := &device{name: request.Name, node: n, sysfs: h.sysfs, umems: map[pages]*umem{}, links: map[uint8]devx.Link{}}
	if err := d.open(request.UAR); err != nil {
		_ = d.Close() // The first error is the one to report.
		return nil, err
	}
	return d, nil
}

func (h host) openNode(name string) (node, error) {
	verbsName, err := h.verbsName(name)
	if err != nil {
		return 0, err
	}
	file := path.Join(h.nodes, verbsName)
	fd, err := unix.Open(file, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return 0, openError(name, file, err)
	}
	// A container may be given one adapter's node under another's name.
	var stat unix.Stat_t
	want := readAttribute(h.sysfs, verbsClass, verbsName, "dev")
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR ||
		want != fmt.Sprintf("%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev)) {
		_ = unix.Close(fd) // Nothing was done with it.
		return 0, driver.Errorf(driver.CodeNoDevice, "%s is not the device node of %s, which is character device %q", file, name, want).
			WithHint("give a container each node under the name that it has on the host")
	}
	return node(fd), nil
}

func (h host) verbsName(name string) (string, error) {
	entries, _ := fs.ReadDir(h.sysfs, verbsClass) // Absent until ib_uverbs is loaded.
	for _, entry := range entries {
		if name != "" && readAttribute(h.sysfs, verbsClass, entry.Name(), "ibdev") == name {
			return entry.Name(), nil
		}
	}
	if _, err := fs.Stat(h.sysfs, "class/infiniband/"+name); err != nil {
		return "", driver.Errorf(driver.CodeNoDevice, "there is no adapter named %q", name).
			WithHint("mlx5ctl devices lists the adapters")
	}
	return "", driver.Errorf(driver.CodeNoDevice, "%s has no entry in /sys/%s", name, verbsClass).
		WithHint("load the kernel's verbs interface: modprobe ib_uverbs")
}

func readAttribute(sysfs fs.FS, elements ...string) string {
	text, _ := fs.ReadFile(sysfs, path.Join(elements...)) // What cannot be read is unknown.
	return strings.TrimSpace(string(text))
}

func openError(name, file string, err error) error {
	code, hint := driver.CodeFailed, ""
	switch {
	case errors.Is(err, unix.ENOENT):
		code, hint = driver.CodeNoDevice, "in a container, pass the node in, as with docker run --device "+file
	case errors.Is(err, unix.EACCES):
		code, hint = driver.CodePermission, "get read and write access to the node; the udev rules of rdma-core give it to everyone"
	case errors.Is(err, unix.EPERM):
		code, hint = driver.CodePermission, "allow the node in the device cgroup, and run in the adapter's network namespace"
	case errors.Is(err, unix.ENXIO), errors.Is(err, unix.ENODEV), errors.Is(err, unix.EIO):
		code, hint = driver.CodeNoDevice, "the adapter is being reset or was removed: see dmesg"
	}
	return driver.Errorf(code, "%s is visible but cannot be opened: %s: %w", name, file, err).WithHint("%s", hint)
}
