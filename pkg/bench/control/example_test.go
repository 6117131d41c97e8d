//go:build linux

package control_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench"
	"github.com/mlx5ctl/mlx5ctl/pkg/bench/control"
	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

// Both ends in one process, on software adapters. On two hosts, each opens its own dev.Host.
func Example() {
	ctx := context.Background()
	host, err := dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}})
	if err != nil {
		log.Fatal(err)
	}
	defer host.Close()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	served := make(chan error)
	go func() {
		served <- control.Server{Host: host, Device: "sim1", Token: "shared", Once: true}.Serve(ctx, listener)
	}()

	specs, err := result.Spec{Op: result.OpRead, Mode: result.ModeLatency, Iterations: 100}.Expand()
	if err != nil {
		log.Fatal(err)
	}
	client, err := control.Dial(ctx, listener.Addr().String(), control.DialOptions{Token: "shared"})
	if err != nil {
		log.Fatal(err)
	}
	results, err := client.Run(ctx, host, specs, bench.Options{})
	if client.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(results[0].Messages, "reads from", results[0].Environment.Peer.Device, <-served)
	// Output: 100 reads from sim1 <nil>
}
