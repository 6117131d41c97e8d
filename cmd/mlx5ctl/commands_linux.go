package main

import "github.com/spf13/cobra"

// adapterCommands returns the commands that need Linux.
func adapterCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		// devices, bf
		newDevicesCommand(a),
		newBFCommand(a),

		// bench, serve
		newBenchCommand(a),
		newServeCommand(a),

		// doctor, counters, snapshot
		newDoctorCommand(a),
		newCountersCommand(a),
		newSnapshotCommand(a),

		// proxy, fleet
		newProxyCommand(a),
		newFleetCommand(a),

		// sim
		newSimCommand(a),
	}
}
