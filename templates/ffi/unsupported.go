//go:build !(linux && (amd64 || arm64)) && !(windows && amd64)

package ffi

import (
	"errors"
	"runtime"
)

// No library loads on this platform, so nothing after openLibrary is reached.

const maxSent = maxWords

var libraryFolders []string

func (*Library) platformFiles() []string { return nil }

func loaderFolders() []string { return nil }

func openLibrary(string) (uintptr, error) {
	return 0, errors.New("there is none for " + runtime.GOOS + "/" + runtime.GOARCH)
}

func reopenLibrary(string) uintptr { return 0 }

func libraryPath(uintptr) string { return "" }

func closeLibrary(uintptr) {}

func findSymbol(uintptr, string) uintptr { return 0 }

// NewEntry returns a C function that calls fn.
func NewEntry[F any](F) uintptr { return 0 }

func send(*request) {}
