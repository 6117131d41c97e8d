package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "mlx5ctl",
		Short:         "Inspect, diagnose and benchmark NVIDIA/Mellanox mlx5 adapters",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(adapterCommands(a)...)
	root.AddCommand(
		newCompareCommand(a),
		newDecodeCommand(a),
		newReportCommand(a),
		newVersionCommand(a),
	)
	return root
}

// run executes one command line and returns its exit status.
func run(ctx context.Context, a *app, args []string) int {
	root := newRootCommand(a)
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		parsed = true
		return a.chooseFormat(cmd)
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !parsed && failure.Hint(err) == "" {
		err = failure.Inputf("%w", err).WithHint("see '%s --help'", cmd.CommandPath())
	}
	if !a.documented && asksForJSON(args) {
		schema, ok := cmd.Annotations[schemaAnnotation]
		if !ok {
			schema = "mlx5ctl.error/1"
		}
		// The error is printed below even if standard output is gone.
		_ = a.printJSON(struct {
			Schema string         `json:"schema"`
			Error  *errorDocument `json:"error"`
		}{schema, describeError(err)})
	}
	a.printError(err)
	return exitCode(err)
}
