package main

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/mlx5ctl/mlx5ctl/internal/version"
)

const versionSchema = "mlx5ctl.version/1"

type versionDocument struct {
	Schema   string `json:"schema"`
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version and commit",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build := versionDocument{
				Schema: versionSchema, Version: version.Release(), Commit: version.Commit(),
				Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
			}
			if a.format == formatJSON {
				return a.printJSON(build)
			}
			_, err := fmt.Fprintf(a.stdout, "mlx5ctl %s\ncommit %s\n%s %s\n",
				build.Version, cmp.Or(build.Commit, "not recorded"), build.Go, build.Platform)
			return err
		},
	}
	addFormats(cmd, versionSchema)
	return cmd
}
