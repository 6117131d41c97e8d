// Package dataplane posts work to an mlx5 adapter and polls for its completion,
// by writing and reading the adapter's rings directly.
//
// Package dev creates the queues; this package drives them. The same code runs
// on hardware, on the software adapter and through the proxy. Posting and polling
// never block or allocate, and on hardware they make no system call and, unless
// a [Register] is shared, take no lock.
//
// A [CQ] and the queues that complete on it belong to one goroutine at a time.
// A buffer may be reused once its request, or a later one on the same send
// queue, has completed; inline data may be reused as soon as it is added.
//
// [SendQueue.Post] takes any request. A [Stream] repeats prepared requests at a
// fraction of the cost, and [Stream.Chain] times them one by one.
package dataplane
