//go:build cudagen_needs

package main

// Generated packages import these. `go get -tool` records the imports of every file, whatever its build tags, so this
// one, which is never built, puts what they need in the user's go.mod and go.sum.
import (
	_ "github.com/ebitengine/purego"

	_ "github.com/cudagen/cudagen/core/bundle"
	_ "github.com/cudagen/cudagen/core/half"
)
