//go:build (linux && (amd64 || arm64)) || (windows && amd64)

package simdriver

import "github.com/ebitengine/purego"

var registerFunc, newCallback = purego.RegisterFunc, purego.NewCallback
