// Package control runs benchmarks between two hosts. A [Server] takes no
// benchmark options: a [Client] connects over TCP, proves a shared token, and
// sends each test whole. Only this set-up uses TCP; the traffic that is measured
// goes between the adapters.
//
// Both ends send heartbeats. If one is killed or frozen, the other ends its test
// within the timeout and keeps what it has measured.
//
// The package needs Linux.
package control
