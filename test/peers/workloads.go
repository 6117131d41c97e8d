//go:build linux

package main

import "github.com/mlx5ctl/mlx5ctl/internal/prm"

// A command is a tool's arguments, but for those that name adapters and iterations.
type command struct {
	tool *tool
	args string
	// iterations go to each of qps queue pairs; 0 QPs means one.
	iterations, qps int
	// The adapter must see these: what the messages are, and how many share a
	// doorbell, where 0 means a BlueFlame copy of each.
	opcode      prm.WQEOpcode
	perDoorbell int
}

func (c command) messages() int { return c.iterations * max(c.qps, 1) }

func (c command) doubled() command {
	c.iterations *= 2
	return c
}

// A workload is one row of the table.
type workload struct {
	name string
	ours command
	// Ours may cost at most one part in lead of the peer's count.
	peer command
	lead float64
	// long stands in for ours in the count from outside, which needs more messages
	// than the lab has time for if each is eight stores to a register.
	long command
	// like names the row whose count this one must stay close to.
	like string
}

var workloads = []workload{
	bandwidth("write", prm.WQEWrite),
	bandwidth("read", prm.WQERead),
	bandwidth("atomic", prm.WQEFetchAdd),
	{
		// Every receive is posted beforehand, so the sender never waits for the receiver.
		name: "send", lead: 5,
		ours: command{tool: mlx5ctlClient, args: "send --mode bw -t 128 -Q 100 -I 0 -r 4096", iterations: 4000, opcode: prm.WQESend},
		peer: command{tool: perftest, args: "ib_send_bw -N -t 128 -Q 100 -I 0 -r 4096", iterations: 2000, opcode: prm.WQESend},
		// That cannot be done for a long run, which so has both ends in one process.
		long: command{tool: mlx5ctl, args: "send --mode bw -t 200 -l 100", iterations: 60_000, opcode: prm.WQESend, perDoorbell: 100},
	},
	{
		// The depth and the moderation are UCX's own.
		name: "inline write", lead: 4,
		ours: command{tool: mlx5ctl, args: "write --mode bw -t 256 -Q 64 -I 8", iterations: 4096, opcode: prm.WQEWrite},
		peer: command{tool: ucx, args: "-t put_bw -D short", iterations: 4096, opcode: prm.WQEWrite},
		long: command{tool: mlx5ctl, args: "write --mode bw -t 256 -l 64 -I 8", iterations: 512_000, opcode: prm.WQEWrite, perDoorbell: 64},
	},
	{
		name: "write, 16 to a doorbell", lead: 5,
		ours: list(16_000, 1),
		peer: command{tool: perftest, args: "ib_write_bw -N -t 128 -l 16 -Q 16 -I 0", iterations: 16_000, opcode: prm.WQEWrite, perDoorbell: 16},
		long: list(256_000, 1),
	},
	{name: "the same on 1,024 QPs", ours: list(1024, 1024), like: "write, 16 to a doorbell"},
	latency("read", prm.WQERead),
	latency("atomic", prm.WQEFetchAdd),
}

func bandwidth(op string, opcode prm.WQEOpcode) workload {
	return workload{
		name: op, lead: 5,
		ours: command{tool: mlx5ctl, args: op + " --mode bw -t 128 -Q 100", iterations: 4000, opcode: opcode},
		peer: command{tool: perftest, args: "ib_" + op + "_bw -N -t 128 -Q 100", iterations: 2000, opcode: opcode},
		long: command{tool: mlx5ctl, args: op + " --mode bw -t 200 -l 100", iterations: 600_000, opcode: opcode, perDoorbell: 100},
	}
}

func list(iterations, qps int) command {
	return command{
		tool: mlx5ctl, args: "write --mode bw -t 128 -l 16 -Q 16", iterations: iterations, qps: qps, opcode: prm.WQEWrite, perDoorbell: 16,
	}
}

func latency(op string, opcode prm.WQEOpcode) workload {
	return workload{
		name: op + " latency", lead: 4,
		ours: command{tool: mlx5ctl, args: op + " --mode lat", iterations: 3000, opcode: opcode},
		peer: command{tool: perftest, args: "ib_" + op + "_lat", iterations: 1500, opcode: opcode},
		long: command{tool: mlx5ctl, args: op + " --mode lat --mmio db", iterations: 32_000, opcode: opcode, perDoorbell: 1},
	}
}
