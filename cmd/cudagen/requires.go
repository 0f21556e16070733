package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/requires"
	"github.com/cudagen/cudagen/templates/report"
)

func requiresCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "requires [PACKAGES]",
		Short: "Find the oldest CUDA driver and libraries that a Go program needs",
		Long: `Requires prints the oldest CUDA driver that the packages need, then the place of each use of a generated
function, constant, type or field that needs more than 12.0. The same follows for each other library that they use,
in its own numbering. It reads the packages (default: .) and all that they import, without tests, as the go command
would build them: GOOS, GOARCH and GOFLAGS=-tags=... apply.

Package core checks the driver by itself, so it never raises the answer. Those of its features that return an
error on an older driver are listed apart.`,
		Example: `  cudagen requires ./...
  cudagen requires ./cmd/server --max-version 12.4   # exit 1 if it needs a newer driver
  GOFLAGS=-tags=gpu cudagen requires ./... --format json`,
	}
	format := formatFlag(cmd, report.Text, report.JSON)
	var limit model.Version
	versionFlag(cmd, &limit, "max-version", "fail if the packages need a driver newer than `X.Y`")
	cmd.RunE = func(cmd *cobra.Command, patterns []string) error {
		needs, err := requires.Analyze(".", patterns...)
		if err != nil {
			return err
		}
		if len(needs.Bindings) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "cudagen: these packages import no package that cudagen generated")
		}
		if err := report.Write(cmd.OutOrStdout(), "requires", *format, needs); err != nil {
			return err
		}
		switch {
		case limit == 0 || needs.Version <= limit:
			return nil
		case len(needs.Uses) == 0:
			return checkFailed{fmt.Errorf("the bindings need CUDA %v, and --max-version is %v", needs.Version, limit)}
		}
		use := needs.Uses[0]
		return checkFailed{fmt.Errorf("%s:%d: %s needs CUDA %v, and --max-version is %v (uses above it: %d)",
			use.File, use.Line, use.Name, use.Version, limit, len(needs.Above(limit)))}
	}
	return cmd
}
