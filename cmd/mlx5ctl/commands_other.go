//go:build !linux

package main

import "github.com/spf13/cobra"

// addAdapterCommands adds none where there is no mlx5 driver to talk to.
func addAdapterCommands(root *cobra.Command, _ *app) {
	root.Long = root.Short + ".\n\nThis build reads logs and results. The commands that use an adapter need Linux."
}
