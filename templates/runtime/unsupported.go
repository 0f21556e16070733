//go:build !(linux && (amd64 || arm64)) && !(windows && amd64)

package bindings

import (
	"errors"
	"runtime"
)

// No library loads on this platform, so nothing after openLibrary is reached.

const maxSent = maxWords

func platformPaths() []string { return nil }

func openLibrary(string) (uintptr, error) {
	return 0, errors.New("there is none for " + runtime.GOOS + "/" + runtime.GOARCH)
}

func closeLibrary(uintptr) {}

func findSymbol(uintptr, string) uintptr { return 0 }

func newEntry[F any](F) FuncPtr { return 0 }

func send(*request) {}
