//go:build linux

package uverbs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

func TestOpenExplainsWhatIsMissing(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text + "\n")} }
	h := host{nodes: t.TempDir(), sysfs: fstest.MapFS{
		"class/infiniband/unloaded/fw_ver":     file("28.39.1002"),
		"class/infiniband_verbs/uverbs0/ibdev": file("hidden"),
		"class/infiniband_verbs/uverbs1/ibdev": file("swapped"),
		"class/infiniband_verbs/uverbs1/dev":   file("231:193"),
		"class/infiniband_verbs/uverbs2/ibdev": file("ancient"),
		"class/infiniband_verbs/uverbs2/dev":   file("1:3"),
	}}
	// The null device answers an ioctl as a kernel without the interface does.
	for _, name := range []string{"uverbs1", "uverbs2"} {
		if err := os.Symlink(os.DevNull, filepath.Join(h.nodes, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		name          string
		code          driver.Code
		message, hint string
	}{
		{"absent", driver.CodeNoDevice, `no adapter named "absent"`, "mlx5ctl devices"},
		{"unloaded", driver.CodeNoDevice, "has no entry in /sys/class/infiniband_verbs", "modprobe ib_uverbs"},
		{"hidden", driver.CodeNoDevice, "hidden is visible but cannot be opened", "--device " + h.nodes + "/uverbs0"},
		{"swapped", driver.CodeNoDevice, "is not the device node of swapped", "container"},
		{"ancient", driver.CodeNotSupported, "this kernel lacks the uverbs ioctl interface", "Linux 5.10 or later"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := h.Open(driver.OpenRequest{Name: c.name})
			if driver.CodeOf(err) != c.code || !errors.Is(err, failure.ErrUnavailable) ||
				!strings.Contains(err.Error(), c.message) || !strings.Contains(failure.Hint(err), c.hint) {
				t.Errorf("got code %d, %q with hint %q", driver.CodeOf(err), err, failure.Hint(err))
			}
		})
	}
}

func TestMemlockErrorOffersTheFixThatWorks(t *testing.T) {
	for hardLimit, want := range map[uint64]string{
		unix.RLIM_INFINITY: "ulimit -l unlimited",
		8 << 20:            "ulimit -l 8192",
		64 << 10:           "limits.conf",
	} {
		err := memlockError("register", unix.ENOMEM, 1<<20, unix.Rlimit{Cur: 64 << 10, Max: hardLimit})
		const message = "register: needs at least 1048576 bytes of locked memory, but the limit is 65536"
		if err.Message != message || err.Needed != 1<<20 || err.Limit != 64<<10 || !strings.Contains(err.Remedy, want) {
			t.Errorf("hard limit %d: %#v", hardLimit, err)
		}
	}
}
