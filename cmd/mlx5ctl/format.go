package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

const (
	formatTable = "table"
	formatJSON  = "json"
	formatJSONL = "jsonl"

	// Keys of a command's annotations.
	schemaAnnotation  = "schema"
	formatsAnnotation = "formats"
)

// addFormats gives cmd --json and --format. It offers table, json and the others
// named; schema names its JSON document, which is printed on failure too.
func addFormats(cmd *cobra.Command, schema string, others ...string) {
	formats := append([]string{formatTable, formatJSON}, others...)
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[schemaAnnotation] = schema
	cmd.Annotations[formatsAnnotation] = strings.Join(formats, ", ")
	cmd.Flags().String("format", formatTable, "print as `FORMAT`: "+cmd.Annotations[formatsAnnotation])
	cmd.Flags().Bool("json", false, "short for --format json")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// chooseFormat settles a.format from the flags that addFormats gave cmd.
func (a *app) chooseFormat(cmd *cobra.Command) error {
	offered, ok := cmd.Annotations[formatsAnnotation]
	if !ok {
		return nil
	}
	flag := cmd.Flags().Lookup("format")
	a.format = flag.Value.String()
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		if flag.Changed && a.format != formatJSON {
			return failure.Inputf("--json contradicts --format %s", a.format).WithHint("give one of them")
		}
		a.format = formatJSON
	}
	if !slices.Contains(strings.Split(offered, ", "), a.format) {
		return failure.Inputf("unknown format %q", a.format).WithHint("choose from %s", offered)
	}
	return nil
}

// asksForJSON finds the request in raw arguments, which a usage error may have left unparsed.
func asksForJSON(args []string) bool {
	for i, arg := range args {
		switch {
		case arg == "--":
			return false
		case arg == "--json", arg == "--json=true", arg == "--format=json",
			arg == formatJSON && i > 0 && args[i-1] == "--format":
			return true
		}
	}
	return false
}
