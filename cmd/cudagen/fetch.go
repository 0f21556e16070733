package main

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/source"
)

func fetchCommand() *cobra.Command {
	var fetcher source.Fetcher
	var api *string
	command := &cobra.Command{
		Use:   "fetch X.Y.Z",
		Short: "Download a release's headers and print their folder",
		Long: `Fetch downloads the headers of a CUDA release from NVIDIA's redistributables, checks their SHA-256 checksum, and
prints the folder that holds them. A release that is in the cache needs no network. NVIDIA's licence covers the headers.

With --api it downloads that library's headers as of the CUDA release. They come in one archive with its binaries, which
may be hundreds of megabytes; only the headers are kept.

The cache is $CUDAGEN_CACHE, or else cudagen in the user's cache folder. HTTPS_PROXY, HTTP_PROXY and NO_PROXY are followed.`,
		Example: `  cudagen fetch 13.2.0
  cudagen diff 13.1 "$(cudagen fetch 13.2.0)"
  cudagen coverage --api cufft "$(cudagen fetch --api cufft 13.2.0)"`,
		Args:              oneArgument("release, such as 13.2.0"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if fetcher.Library, err = library.Open(*api); err != nil {
				return err
			}
			if fetcher.Cache = os.Getenv("CUDAGEN_CACHE"); fetcher.Cache == "" {
				user, err := os.UserCacheDir()
				if err != nil {
					return fmt.Errorf("%w; set CUDAGEN_CACHE to a folder for downloads", err)
				}
				fetcher.Cache = filepath.Join(user, "cudagen")
			}
			fetcher.Progress = cmd.ErrOrStderr()
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM) // so that a partial download is removed
			defer stop()
			dir, err := fetcher.Fetch(ctx, args[0])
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
