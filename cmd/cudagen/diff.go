package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/diff"
	"github.com/cudagen/cudagen/templates/report"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show how the API differs between two releases",
		Long: `Diff lists the functions, types, fields and constants that differ between two releases. Changes that break a
C caller come first. Each one says what happens to a Go caller of bindings generated with both releases.

OLD and NEW are each a SOURCE.
` + sourceHelp,
		Example: `  cudagen diff 12.9 13.0
  cudagen diff 13.2 installed --format markdown > changes.md
  cudagen diff 13.2 /usr/local/cuda --fail-on breaking   # exit 1 if a C caller could break
  cudagen diff 13.1 13.2 --format json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("diff takes two releases, as in `cudagen diff 12.9 13.0`, and was given %d", len(args))
			}
			return nil
		},
		ValidArgsFunction: completeSource,
	}
	reader := newSourceReader(cmd)
	format := formatFlag(cmd, report.Text, report.Markdown, report.JSON)
	failOn := choiceFlag(cmd, "fail-on", "", "exit 1 if there is such a change", "breaking", "any")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		before, err := reader.load(args[0])
		if err != nil {
			return err
		}
		after, err := reader.load(args[1])
		if err != nil {
			return err
		}
		changes := diff.Compare(before, after)
		if err := changes.ExplainForGo(reader.Library, before, after); err != nil { // the C side of the report holds all the same
			fmt.Fprintln(cmd.ErrOrStderr(), "note: these releases cannot be bound, so the report says nothing of Go callers:", err)
		}
		if err := report.Write(cmd.OutOrStdout(), "diff", *format, changes); err != nil {
			return err
		}
		if *failOn == "any" && len(changes.Changes) > 0 || *failOn == "breaking" && len(changes.Breaking()) > 0 {
			return checkFailed{fmt.Errorf("--fail-on %s: %s", *failOn, changes.Summary())}
		}
		return nil
	}
	return cmd
}
