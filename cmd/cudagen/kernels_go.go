package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cudagen/cudagen/internal/gokernels"
)

// goKernels is `cudagen kernels PACKAGE`.
type goKernels struct {
	printCPP, listChecks, lineInfo bool
}

func (g *goKernels) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&g.printCPP, "print-cpp", false, "for Go: write nothing, and print the CUDA C++ that the kernels become")
	flags.BoolVar(&g.listChecks, "list-checks", false, "for Go: write nothing, and print the checks that remain inside loops")
	flags.BoolVar(&g.lineInfo, "lineinfo", false, "for Go: embed the files and lines that NVIDIA's profilers and sanitizer show")
}

// namesPackage tells a Go package from C++ files, which need -o.
func namesPackage(cmd *cobra.Command, args []string) bool {
	if len(args) != 1 || strings.ContainsAny(args[0], "*?") || strings.HasSuffix(args[0], ".cu") {
		return false
	}
	info, err := os.Stat(args[0])
	return err == nil && (info.IsDir() || strings.HasSuffix(args[0], ".go")) || err != nil && !cmd.Flags().Changed("output")
}

// refuseOthers fails if a flag is given that is for the other language.
func refuseOthers(cmd *cobra.Command, forGo bool) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Name != "arch" && f.Name != "check" && strings.HasPrefix(f.Usage, "for Go:") != forGo {
			err = fmt.Errorf("--%s is not for %s", f.Name, map[bool]string{true: "a Go package", false: "CUDA C++ files, or for more than one package"}[forGo])
		}
	})
	return err
}

func (g *goKernels) run(cmd *cobra.Command, pattern string, archs []string, check bool) error {
	dir := ""
	if info, err := os.Stat(pattern); err == nil && info.IsDir() {
		dir, pattern = pattern, "."
	} else if err == nil {
		return errors.New("name the file's package, such as . for the one in this folder")
	}
	t, err := gokernels.Translate(cmd.Context(), dir, pattern)
	if err != nil {
		return err
	}
	remaining := t.Remaining()
	if g.printCPP {
		fmt.Fprint(cmd.OutOrStdout(), t.Source())
	}
	if g.listChecks {
		for _, line := range remaining {
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
	}
	if g.printCPP || g.listChecks {
		return nil
	}
	output, err := t.Plan(cmd.Context(), gokernels.Options{
		NVRTC: os.Getenv("CUDAGEN_NVRTC"), Archs: archs, LineInfo: g.lineInfo, Check: check, Notes: cmd.ErrOrStderr(),
	})
	if err != nil {
		return err
	}
	if len(remaining) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "  checks that remain inside loops: %d; --list-checks shows them\n", len(remaining))
	}
	return writeOrCheck(output, check)
}
