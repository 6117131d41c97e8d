package result_test

import (
	"fmt"
	"log"
	"time"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
)

// Judge made-up samples: 99 quick reads and a slow one.
func Example() {
	specs, err := result.Spec{Op: result.OpRead, Mode: result.ModeLatency}.Expand()
	if err != nil {
		log.Fatal(err)
	}
	latencies := result.NewRecorder()
	for range 99 {
		latencies.Record(1900)
	}
	latencies.Record(21000)
	results := []result.Result{result.New(specs[0], result.Measurement{
		Messages: 100, Elapsed: 210 * time.Microsecond, Latencies: latencies, LatencyKind: result.RoundTrip,
	})}

	result.Gates{MaxP50: 2 * time.Microsecond, MaxP99: time.Microsecond}.Apply(results)
	fmt.Println("p99", results[0].Latency.P99, "max", results[0].Latency.Max)
	fmt.Println(result.CheckGates(results))
	// Output:
	// p99 1900 max 21000
	// 1 of 2 gate checks failed
}
