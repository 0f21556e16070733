package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/generate"
	"github.com/cudagen/cudagen/internal/model"
)

const overridesUsage = "add the overrides in `FILE` to the library's own"

func generateCommand() *cobra.Command {
	var options generate.Options
	var check bool
	var api *string
	command := &cobra.Command{
		Use:   "generate [SOURCE...] -o DIR",
		Short: "Write a Go package for the built-in releases and any others",
		Long: `Generate writes a self-contained Go package that binds every built-in release, and each SOURCE.
With no SOURCE it needs no header, compiler or network. It replaces and removes only files that it generated.

` + sourceHelp,
		Example: `  cudagen generate -o cuda
  cudagen generate installed -o cuda --docs       # with the prose of your own header
  cudagen generate -o cuda --max-version 12.4     # a newer call is a compile error
  cudagen generate installed --api my.toml -o my  # a library that you describe
  cudagen generate -o cuda --check                # exit 1 if cuda/ is out of date`,
		ValidArgsFunction: completeSource,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Dir == "" {
				return errors.New("name the folder to write to with -o DIR")
			}
			options.API, options.Sources, options.Notes = *api, args, cmd.ErrOrStderr()
			output, err := generate.Plan(options)
			if err != nil {
				return err
			}
			return writeOrCheck(output, check)
		},
	}
	flags := command.Flags()
	flags.StringVarP(&options.Dir, "output", "o", "", "write the package to `DIR`")
	flags.StringVar(&options.Package, "package", "", "call the package `NAME` (default: the name of DIR)")
	flags.TextVar(&options.MaxVersion, "max-version", model.Version(0), "leave out what is newer than release `X.Y`")
	flags.StringVar(&options.Overrides, "overrides", "", overridesUsage)
	flags.BoolVar(&options.Docs, "docs", false, "add the prose of your own header to the comments")
	flags.BoolVar(&check, "check", false, "write nothing, and exit 1 if anything would change")
	api = apiFlag(command)
	flags.TextVar(&options.Release, "release", model.Version(0), releaseUsage)
	flags.StringVar(&options.Ledger, "ledger", "", "add new names to the ledger in `FILE`, and fail on a changed name or on any warning")
	flags.Lookup("max-version").DefValue, flags.Lookup("release").DefValue = "", ""
	return command
}

func writeOrCheck(output *generate.Output, check bool) error {
	if !check {
		return output.Write()
	}
	stale, err := output.Stale()
	if err == nil && len(stale) > 0 {
		return checkFailed{fmt.Errorf("out of date; run this without --check:\n  %s", strings.Join(stale, "\n  "))}
	}
	return err
}
