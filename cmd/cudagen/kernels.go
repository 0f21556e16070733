package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/kernels"
)

func kernelsCommand() *cobra.Command {
	var options kernels.Options
	var check bool
	var inGo goKernels
	command := &cobra.Command{
		Use:   "kernels {PACKAGE | FILE.cu... -o DIR}",
		Short: "Compile kernels in Go or CUDA C++, and write a typed method that launches each",
		Long: `Given a Go package, kernels compiles its functions that are marked //cudagen:kernel, and adds to it a method for each and
the compiled code. Given CUDA C++, it writes a new package with those, and structs that have the device's layout.
It needs NVRTC, or with --nvcc that compiler, and no GPU. The package needs only the driver.

A FILE may be a pattern such as '*.cu', since go generate runs no shell. A kernel that cannot be bound is reported and left out.
CUDAGEN_NVRTC may name the NVRTC library to use, and CUDAGEN_NVCC the program; the release decides the oldest driver that the package runs on.`,
		Example: `  cudagen kernels .
  cudagen kernels particles.cu -o particles
  cudagen kernels 'cuda/*.cu' -I cuda/include -D TILE=32 -o kernels
  cudagen kernels --nvcc solver.cu -o solver           # a file with a main, as it is
  cudagen kernels scale.cu -o scale --instantiate 'scale<float>' --arch sm_80,sm_90
  cudagen kernels particles.cu -o particles --check    # exit 1 if particles/ is out of date`,
		RunE: func(cmd *cobra.Command, args []string) error {
			forGo := namesPackage(cmd, args)
			switch err := refuseOthers(cmd, forGo); {
			case len(args) == 0:
				return errors.New("name the Go package, or the CUDA C++ files to compile")
			case err != nil:
				return err
			case forGo:
				return inGo.run(cmd, args[0], options.Archs, check)
			case options.Dir == "":
				return errors.New("name the folder to write to with -o DIR")
			}
			options.NVCC = os.Getenv("CUDAGEN_NVCC")
			options.Files, options.NVRTC, options.Notes = args, os.Getenv("CUDAGEN_NVRTC"), cmd.ErrOrStderr()
			output, err := kernels.Plan(cmd.Context(), options)
			if err != nil {
				return err
			}
			return writeOrCheck(output, check)
		},
	}
	flags := command.Flags()
	flags.StringVarP(&options.Dir, "output", "o", "", "write the package to `DIR`")
	flags.StringVar(&options.Package, "package", "", "call the package `NAME` (default: the name of DIR)")
	flags.StringArrayVarP(&options.Includes, "include", "I", nil, "look for headers in `DIR` too")
	flags.StringArrayVarP(&options.Defines, "define", "D", nil, "define a macro, as `NAME=VALUE` or NAME")
	flags.StringSliceVar(&options.Archs, "arch", nil, "compile for a `LIST` such as sm_80,sm_90a,compute_80 (default: every GPU from Turing on)")
	flags.StringArrayVar(&options.Instantiate, "instantiate", nil, "bind an `INSTANCE` of a template, such as 'scale<float>'")
	flags.StringArrayVar(&options.Flags, "flag", nil, "give the compiler an `OPTION`, such as --use_fast_math")
	flags.BoolVar(&options.UseNVCC, "nvcc", false, "compile with nvcc, which takes files that have host code and system headers")
	flags.BoolVar(&check, "check", false, "write nothing, and exit 1 if anything would change")
	inGo.addFlags(command)
	return command
}
