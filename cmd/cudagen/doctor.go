package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/doctor"
	"github.com/cudagen/cudagen/templates/report"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show this machine's driver, GPUs and libraries, and what to install",
		Long: `Doctor loads the driver and each of NVIDIA's libraries as a program would, and prints the version and file of each, the GPUs,
and what to do about what is missing or does not suit the driver. It creates no context on a GPU, and exits with 0 whatever it finds.`,
		Example: `  cudagen doctor
  cudagen doctor --format json | jq -e '.driver.status == "ok"'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := formatFlag(cmd, report.Text, report.JSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		found, err := doctor.Examine()
		if err != nil {
			return err
		}
		if *format == report.Text {
			return found.WriteText(cmd.OutOrStdout())
		}
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(found)
	}
	return cmd
}
