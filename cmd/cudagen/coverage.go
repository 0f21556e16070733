package main

import (
	"bytes"
	"os"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/coverage"
	"github.com/cudagen/cudagen/templates/report"
)

func coverageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "coverage [SOURCE...]",
		Short: "Show how much of each release the bindings cover",
		Long: `Coverage counts, for each release and API group, the functions that are declared, bound, reviewed and used by
package core, and names what is missing. It measures the built-in bindings, so a newer SOURCE shows the gap.
Each SOURCE is shown beside the built-in releases, in place of any of its own version.

` + sourceHelp,
		Example: `  cudagen coverage
  cudagen coverage installed --driver /usr/lib/x86_64-linux-gnu/libcuda.so.1
  cudagen coverage --format html -o coverage.html`,
		ValidArgsFunction: completeSource,
	}
	reader := newSourceReader(cmd)
	format := formatFlag(cmd, report.Text, report.Markdown, report.JSON, report.HTML)
	driver := cmd.Flags().String("driver", "", "add what the library at `PATH`, such as libcuda.so or nvcuda.dll, exports; it is read, not loaded")
	output := cmd.Flags().StringP("output", "o", "", "write the report to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var library *coverage.Library
		if cmd.Flags().Changed("driver") {
			if library, err = coverage.ReadLibrary(reader.Library, *driver); err != nil {
				return err
			}
		}
		var sources []coverage.Source
		for _, arg := range args {
			release, err := reader.load(arg)
			if err != nil {
				return err
			}
			sources = append(sources, coverage.Source{Name: arg, Release: release})
		}
		measured, err := coverage.Measure(reader.Library, sources, library)
		if err != nil {
			return err
		}
		if *output == "" {
			return report.Write(cmd.OutOrStdout(), "coverage", *format, measured)
		}
		var page bytes.Buffer
		if err := report.Write(&page, "coverage", *format, measured); err != nil {
			return err
		}
		return os.WriteFile(*output, page.Bytes(), 0o644)
	}
	return cmd
}
