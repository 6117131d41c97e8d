// Package uverbs is the back end for real adapters. It speaks the kernel's
// ioctl interface itself, with neither cgo nor libibverbs, and needs Linux 5.10
// or later.
package uverbs
