package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
)

func importCommand() *cobra.Command {
	var dir, version string
	var options source.Options
	var api *string
	command := &cobra.Command{
		Use:   "import SOURCE",
		Short: "Parse one release into a spec file",
		Long: `Import parses one release into DIR/API/X.Y.json, and prints that path. A spec holds the header's facts and none
of its prose. If any function cannot be bound, import names it and writes nothing.
For a library that you describe, the spec goes where the other commands find it, unless --spec is given.

` + sourceHelp,
		Example: `  cudagen import /usr/local/cuda
  cudagen import "$(cudagen fetch 13.2.0)" --spec myspecs
  cudagen import include/nvrtc.h --api nvrtc --release 13.2`,
		Args:              oneArgument("SOURCE, such as /usr/local/cuda"),
		ValidArgsFunction: completeSource,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if version != "" {
				if options.Release, err = model.ParseVersion(version); err != nil {
					return fmt.Errorf("--release: %w", err)
				}
			}
			if options.Library, err = library.Open(*api); err != nil {
				return err
			}
			options.Notes = cmd.ErrOrStderr()
			release, err := source.Load(args[0], options)
			if err != nil {
				return err
			}
			if errs := bind.Unbindable(model.Merge([]*model.Release{release})); len(errs) > 0 {
				return fmt.Errorf("nothing was written, because of functions that cannot be bound:\n%w", options.Library.Blame(errors.Join(errs...), "left_out"))
			}
			folder := options.Library.Folder()
			if folder == "" || cmd.Flags().Changed("spec") {
				folder = filepath.Join(dir, release.API)
			}
			name, err := source.Store(folder, release)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), name)
			return err
		},
	}
	command.Flags().StringVar(&dir, "spec", "spec", "write the spec under `DIR`")
	api = apiFlag(command)
	command.Flags().StringVar(&version, "release", "", releaseUsage)
	cobra.CheckErr(command.MarkFlagDirname("spec"))
	return command
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one %s, and got %d arguments", cmd.Name(), what, len(args))
		}
		return nil
	}
}

// completeSource completes a SOURCE: the built-in releases of the command's --api, "installed", or else a path.
func completeSource(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	api, _ := cmd.Flags().GetString("api") // every command that takes a SOURCE has it
	var words []cobra.Completion
	if l, err := library.Open(api); err == nil {
		for _, version := range l.Versions() {
			words = append(words, version.String())
		}
	}
	words = append(words, source.Installed)
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) }), cobra.ShellCompDirectiveDefault
}
