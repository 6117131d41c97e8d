// Package dev finds mlx5 adapters, tells what they can do, and makes the
// resources that package dataplane posts and polls on.
//
// [OpenHost] chooses between the machine's adapters and software ones, and
// [Host.Open] opens one. A [Device] makes protection domains, completion queues
// and thread domains; a [PD] makes memory regions, keys and queue pairs. Two
// RC queue pairs exchange their [Endpoint]s by any means, and each calls
// [QP.Connect].
//
// Every object has a Close method, which fails with [ErrBusy] and leaves the
// object intact while others use it. Closing a Device or a Host frees all that
// is on it, so a program need close nothing else. Rings and buffers are unmapped
// when their object is closed, and must not be touched after that.
//
// The zero value of every options struct, and of each of its fields, is a
// usable default. The package needs Linux on amd64 or arm64, and no cgo.
package dev
