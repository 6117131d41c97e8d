//go:build linux

package bench_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench"
	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

func ExampleRun() {
	// The zero HostOptions would choose this machine's own adapters.
	host, err := dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}})
	if err != nil {
		log.Fatal(err)
	}
	defer host.Close()

	specs, err := result.Spec{Op: result.OpWrite, Iterations: 1000, Verify: true}.Expand(4096)
	if err != nil {
		log.Fatal(err)
	}
	results, err := bench.Run(context.Background(), host, specs, bench.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r.Mode, r.Messages, r.LatencyKind, r.Verified)
	}
	// Output:
	// lat 1000 half_round_trip true
	// bw 1000 completion true
}
