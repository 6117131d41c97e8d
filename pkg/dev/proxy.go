package dev

import (
	"context"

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
	client, err := proxy.Dial(options.Proxy, options.ProxyTimeout)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Watch returns a copy of ctx that also ends when [Host.Err] has an error, which is then its cause.
func (h *Host) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	client, proxied := h.backend.(*proxy.Client)
	if !proxied {
		return context.WithCancel(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(client.Context(), func() { cancel(h.Err()) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Err returns why the daemon of [HostOptions.Proxy] can no longer be reached, or nil.
// What is read through [Host.Sysfs] after such a loss looks merely absent.
func (h *Host) Err() error {
	if client, proxied := h.backend.(*proxy.Client); proxied {
		return publicError(context.Cause(client.Context()))
	}
	return nil
}
