//go:build !((linux && (amd64 || arm64)) || (windows && amd64))

package simdriver

import "errors"

// purego does not compile everywhere, and a user's tests must, to be skipped. Nothing loads here, so nothing calls these two.
var (
	registerFunc func(function any, address uintptr)
	newCallback  func(function any) uintptr
)

func load(string) (uintptr, error) { return 0, errors.ErrUnsupported }

func lookup(uintptr, string) (uintptr, error) { return 0, errors.ErrUnsupported }
