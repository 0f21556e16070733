package coretest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"

	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

func init() { testhook.CheckSources = checkSources }

// checkSources keeps a test from passing on Go that the GPU would not run. Without the sources or the go command it cannot tell.
func checkSources(importPath, dir, digest string) error {
	var flags []string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-tags" {
				flags = append(flags, "-tags="+setting.Value)
			}
		}
	}
	program, err := reach.Find(context.Background(), "", importPath, flags...)
	if errors.Is(err, reach.ErrNoPackage) && filepath.IsAbs(dir) { // the test does not run in its module
		program, err = reach.Find(context.Background(), dir, ".", flags...)
	}
	switch {
	case errors.Is(err, reach.ErrNoPackage):
		return nil
	case err != nil:
		return fmt.Errorf("the kernels of %s have changed since go generate, and now have a mistake: %w", importPath, err)
	case program.Digest() != digest:
		return fmt.Errorf("the kernels of %s, or declarations that they reach, have changed since go generate; run it again", importPath)
	}
	return nil
}
