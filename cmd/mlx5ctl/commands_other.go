//go:build !linux

package main

import "github.com/spf13/cobra"

// adapterCommands is empty where there is no mlx5 driver to talk to.
func adapterCommands(*app) []*cobra.Command { return nil }
