//go:build linux

package proxy

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

const (
	noGroup = -1
	// maxSocketPath is the room in sockaddr_un, less the NUL.
	maxSocketPath = len(unix.RawSockaddrUnix{}.Path) - 1
)

// abstract reports whether a socket's name is in Linux's abstract namespace,
// where there is no file whose permissions would guard it.
func abstract(socket string) bool { return strings.HasPrefix(socket, "@") }

func checkSocketPath(socket string) error {
	if socket == "" || len(socket) > maxSocketPath {
		return failure.Inputf("a socket's path has 1 to %d bytes, not %d", maxSocketPath, len(socket)).
			WithHint("choose a short path, such as /run/mlx5ctl/proxy.sock")
	}
	return nil
}

// Connect opens a connection to a Unix socket. Anyone can take an abstract name,
// so its listener must be this user's or root's.
func Connect(socket string) (*net.UnixConn, error) {
	if err := checkSocketPath(socket); err != nil {
		return nil, err
	}
	dialled, err := net.DialTimeout("unix", socket, patience)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, driver.Errorf(driver.CodePermission, "may not use the proxy at %s: %w", socket, err).
			WithHint("have the daemon started with --group, naming a group of yours")
	} else if err != nil {
		return nil, driver.Errorf(driver.CodeNoDevice, "no proxy daemon answers at %s: %w", socket, err).
			WithHint("start one where the adapter can be opened:\n  mlx5ctl proxy --socket %s", socket)
	}
	conn := dialled.(*net.UnixConn)
	if abstract(socket) {
		if _, err := Admit(conn, noGroup); err != nil {
			return nil, errors.Join(driver.Errorf(driver.CodePermission, "the socket %s belongs to another user", socket), conn.Close())
		}
	}
	return conn, nil
}

// lookUpGroup takes a group's name or number, or "" for none.
func lookUpGroup(name string) (int, error) {
	if name == "" {
		return noGroup, nil
	}
	if group, err := user.LookupGroup(name); err == nil {
		name = group.Gid
	}
	id, err := strconv.ParseUint(name, 10, 31)
	if err != nil {
		return 0, failure.Inputf("there is no group %q in /etc/group", name).WithHint("create it, or give its number")
	}
	return int(id), nil
}

// listen binds a socket that only its owner, and the group if any, can open.
func listen(socket string, group int) (*net.UnixListener, error) {
	if err := checkSocketPath(socket); err != nil {
		return nil, err
	}
	if !abstract(socket) {
		unlock, err := lockFolder(filepath.Dir(socket))
		if err != nil {
			return nil, cannotListen(socket, err)
		}
		defer unlock()
		if err := removeStale(socket); err != nil {
			return nil, err
		}
	}
	// The file takes the socket's mode as it is bound, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) }), err)
	}}
	listener, err := config.Listen(context.Background(), "unix", socket)
	if err != nil {
		return nil, cannotListen(socket, err)
	}
	if group != noGroup && !abstract(socket) {
		if err = os.Lchown(socket, -1, group); err == nil {
			err = os.Chmod(socket, 0o660)
		}
		if err != nil {
			return nil, errors.Join(failure.Inputf("cannot give %s to group %d: %w", socket, group, errors.Unwrap(err)).
				WithHint("name a group that the daemon's user is in"), listener.Close())
		}
	}
	return listener.(*net.UnixListener), nil
}

func cannotListen(socket string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return failure.Inputf("cannot listen on %s: %w", socket, err).WithHint("choose an unused path in a folder that you may write to")
}

// lockFolder keeps two daemons that start at once from both replacing one stale socket.
func lockFolder(folder string) (unlock func(), err error) {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// A daemon holds it for microseconds. Anyone else who holds it is not waited out.
	for range 100 {
		if !errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return func() { closeFile(fd) }, nil
}

func removeStale(socket string) error {
	info, err := os.Lstat(socket)
	if err != nil {
		return nil // binding tells what is wrong, if anything is
	}
	if info.Mode().Type() != fs.ModeSocket {
		return failure.Inputf("%s exists and is not a socket", socket).WithHint("choose another path")
	}
	conn, err := net.DialTimeout("unix", socket, patience)
	if err == nil {
		return errors.Join(failure.Inputf("a daemon is already listening on %s", socket).
			WithHint("use it with --proxy, stop it, or choose another path"), conn.Close())
	}
	if errors.Is(err, unix.ECONNREFUSED) {
		err = os.Remove(socket)
	}
	if err != nil {
		return cannotListen(socket, err)
	}
	return nil
}

// A Peer is the process at the other end of a socket, as the kernel saw it connect.
type Peer struct {
	PID    int32
	UID    uint32
	groups []uint32
}

// Admit identifies the peer, and fails unless it is root, this process's user,
// or a member of group, which is negative for none.
func Admit(conn *net.UnixConn, group int) (peer Peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer, err
	}
	if failed := raw.Control(func(fd uintptr) { peer, err = peerOf(int(fd)) }); failed != nil || err != nil {
		return peer, errors.Join(failed, err)
	}
	return peer, peer.admitted(uint32(os.Geteuid()), group)
}

func (p Peer) admitted(owner uint32, group int) error {
	if p.UID == 0 || p.UID == owner || group >= 0 && slices.Contains(p.groups, uint32(group)) {
		return nil
	}
	return driver.Errorf(driver.CodePermission, "the proxy daemon does not serve user %d", p.UID).
		WithHint("have it started with --group, naming a group of yours")
}
