// Package bench measures the latency and bandwidth of mlx5 adapters.
//
// A [result.Spec] goes in and a [result.Result] comes out. [Run] has both ends of
// a benchmark in this process. Between hosts each end is a [Side], and the caller
// carries a few small records from one to the other.
//
// Latency has one message in flight. For send and write a sample is half of a
// ping-pong; for read, atomic and UMR it is the whole time from post to completion.
// Bandwidth keeps the send queues full, counts payload from the first post to the
// last completion, and takes a sample of each signalled request.
//
// The workloads use only the public API of packages dev and dataplane to reach
// an adapter. The package needs Linux.
package bench
