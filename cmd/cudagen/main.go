// Cudagen generates Go bindings for the CUDA driver API and reports how that API differs between releases.
// Run `cudagen --help` for its commands.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// checkFailed is the error of a check that ran and did not pass. It exits with 1, where any other error exits with 2.
type checkFailed struct{ error }

const sourceHelp = `A SOURCE is a built-in release such as 13.2, a spec file, a cuda.h, an include folder, a toolkit's root,
a .tar.xz, .zip or .whl archive, or the word installed.`

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "cudagen",
		Short: "Generate Go bindings for the CUDA driver API, and compare its releases",
		Long: `Cudagen generates Go bindings for the CUDA driver API from cuda.h, and reports how that API differs between releases.

` + sourceHelp + `

The exit code is 0 on success, 1 when a check fails, and 2 on any error.`,
		Example: `  cudagen generate -o cuda              # bindings for every built-in release
  cudagen generate installed -o cuda    # and for the toolkit on this machine
  cudagen diff 13.1 13.2                # what changed, breaking changes first
  cudagen coverage --format html        # what is bound, by release
  cudagen requires ./...                # the oldest driver that a program needs`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(commands()...)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	refuseUnknownTopics(root)
	err := root.Execute()
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "cudagen:", err)
	if _, ok := errors.AsType[checkFailed](err); ok {
		return 1
	}
	return 2
}

// refuseUnknownTopics makes errors of `help bogus` and `completion tcsh`, to which cobra would answer with a page of help.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // a command that runs has its arguments checked
		}
	}
}

// version is what the go command stamped on the binary: a tag, or a pseudo-version that names the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		generateCommand(),
		kernelsCommand(),
		importCommand(),
		rolesCommand(),
		diffCommand(),
		coverageCommand(),
		requiresCommand(),
		fetchCommand(),
		doctorCommand(),
	}
}
