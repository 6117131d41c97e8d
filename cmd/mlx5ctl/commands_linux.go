package main

import "github.com/spf13/cobra"

// adapterCommands returns the commands that need Linux.
func adapterCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		// devices, bf
		newBFCommand(a),

		// bench, serve
		newBenchCommand(a),

		// doctor, counters, snapshot

		// proxy, fleet
		newProxyCommand(a),

		// sim
	}
}
