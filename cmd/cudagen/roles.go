package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/generate"
	"github.com/cudagen/cudagen/templates/report"
)

func rolesCommand() *cobra.Command {
	var options generate.Options
	cmd := &cobra.Command{
		Use:   "roles [SOURCE...]",
		Short: "List the role of every pointer, and the rule that gave it",
		Long: `Roles lists each pointer that a function takes or returns: its C type, its role in the bindings that generate would
write, and the file and line of the rule or entry that gave it that role. One that nothing covers is unreviewed.

` + sourceHelp,
		Example: `  cudagen roles --api cublas | grep cublasSgemm_v2
  cudagen roles installed --api my.toml | grep unreviewed`,
		ValidArgsFunction: completeSource,
	}
	api, format := apiFlag(cmd), formatFlag(cmd, report.Text, report.JSON)
	versionFlag(cmd, &options.Release, "release", releaseUsage)
	cmd.Flags().StringVar(&options.Overrides, "overrides", "", overridesUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.API, options.Sources, options.Notes = *api, args, cmd.ErrOrStderr()
		bindings, err := generate.Bind(options)
		if err != nil {
			return err
		}
		if *format == report.JSON {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(bindings.Pointers)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		for _, p := range bindings.Pointers {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", p.Symbol, p.Type.Declare(p.Param), strings.TrimSpace(p.Role+" "+p.Count), p.From)
		}
		return table.Flush()
	}
	return cmd
}
