// Cudagen generates Go bindings for the CUDA driver API and reports how that API differs between releases.
// Run `cudagen --help` for its commands.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// checkFailed is the error of a check that ran and did not pass. It exits with 1, where any other error exits with 2.
type checkFailed struct{ error }

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "cudagen",
		Short:         "Generate Go bindings for the CUDA driver API, and compare its releases",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(commands()...)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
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

func commands() []*cobra.Command {
	return []*cobra.Command{}
}
