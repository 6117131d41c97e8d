package dev

import (
	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/proxy"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

// LendOptions describes a proxy daemon.
type LendOptions struct {
	// Socket is the path to listen on. A stale socket there is replaced, and a live one is not.
	Socket string
	// Group, a name or a number, may connect besides this process's user and root.
	Group string
	// MaxMemory bounds the bytes that one client allocates, and likewise those that
	// it registers; 0 means 4 GiB.
	MaxMemory int
	// MaxObjects bounds one client's queues, keys, rings and so on; 0 means 16384.
	MaxObjects int
	// MaxClients bounds the connections at one time; 0 means 256.
	MaxClients int
	// Log, if not nil, gets a line as each client comes, goes or is refused. It is
	// called from many goroutines, and its text may come from a client.
	Log func(line string)
}

// A Proxy serves a host's adapters to other processes.
type Proxy struct{ daemon *proxy.Daemon }

// Lend offers the host's adapters to processes that cannot open them, which name
// the socket in [HostOptions.Proxy]. Their pinned memory counts against this
// process's memlock limit. Close the proxy before the host.
func (h *Host) Lend(options LendOptions) (*Proxy, error) {
	if h.Path() == PathProxy {
		return nil, failure.Inputf("adapters that come from a proxy cannot be lent on").WithHint("give clients that proxy's socket")
	}
	daemon, err := proxy.Start(h.backend, proxy.Options{
		Socket: options.Socket, Group: options.Group, Log: options.Log,
		MaxMemory: options.MaxMemory, MaxObjects: options.MaxObjects, MaxClients: options.MaxClients,
	})
	if err != nil {
		return nil, err
	}
	return &Proxy{daemon}, nil
}

// Close drops every client, frees what they held and removes the socket.
func (p *Proxy) Close() error { return p.daemon.Close() }

func openProxy(options HostOptions) (driver.Host, error) {
	if options.Sim != nil || options.Sysfs != "" {
		return nil, failure.Inputf("a proxy's daemon chooses the adapters, so --proxy excludes --sim and --sysfs").
			WithHint("give those to 'mlx5ctl proxy'")
	}
	return proxy.Dial(options.Proxy)
}
