// Command mlx5ctl inspects, diagnoses and benchmarks NVIDIA/Mellanox mlx5 adapters.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal winds the command down; a second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}, os.Args[1:]))
}
