// Package lab holds the tests that run under the real Linux driver, in guests
// that scripts/lab boots. They need the build tag "lab": see docs/lab.md.
//
// A file adds one topic with addTopic. All topics that name a machine share one
// boot of it, and after each the harness checks that the kernel and the adapter
// logged no complaint and that no object was left behind.
package lab
