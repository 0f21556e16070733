package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/diskcache"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/source"
)

func fetchCommand() *cobra.Command {
	var fetcher source.Fetcher
	var api *string
	command := &cobra.Command{
		Use:   "fetch X.Y.Z | nvrtc",
		Short: "Download a release's headers, or the compiler NVRTC, and print where they are",
		Long: `Fetch downloads the headers of a CUDA release from NVIDIA's redistributables, checks their SHA-256 checksum, and
prints the folder that holds them. A release that is in the cache needs no network. NVIDIA's licence covers the headers.

With --api it downloads that library's headers as of the CUDA release. They come in one archive with its binaries, which
may be hundreds of megabytes; only the headers are kept.

` + "`fetch nvrtc`" + ` downloads NVRTC 12.9, its linker and the headers that kernels include, and prints the library's path.
` + "`cudagen kernels`" + ` uses it where no other is installed.

The cache is $CUDAGEN_CACHE, or else cudagen in the user's cache folder. HTTPS_PROXY, HTTP_PROXY and NO_PROXY are followed.`,
		Example: `  cudagen fetch 13.2.0
  cudagen fetch nvrtc
  cudagen diff 13.1 "$(cudagen fetch 13.2.0)"
  cudagen coverage --api cufft "$(cudagen fetch --api cufft 13.2.0)"`,
		Args:              oneArgument("release, such as 13.2.0, or nvrtc"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if fetcher.Library, err = library.Open(*api); err != nil {
				return err
			}
			if fetcher.Cache = diskcache.Store(); fetcher.Cache == "" {
				return errors.New("there is no cache folder; set CUDAGEN_CACHE to a folder for downloads")
			}
			fetcher.Progress = cmd.ErrOrStderr()
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM) // so that a partial download is removed
			defer stop()
			var dir string
			if args[0] == "nvrtc" {
				dir, err = fetcher.FetchNVRTC(ctx)
			} else {
				dir, err = fetcher.Fetch(ctx, args[0])
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), dir)
			return err
		},
	}
	api = apiFlag(command)
	command.Flags().StringVar(&fetcher.Mirror, "mirror", source.DefaultMirror, "the `URL` of the folder that holds redistrib_X.Y.Z.json")
	return command
}
