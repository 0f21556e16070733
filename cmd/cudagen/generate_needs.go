//go:build cudagen_needs

package main

// Generated packages import purego. `go get -tool` records the imports of every file, whatever its build tags, so this
// one, which is never built, puts purego in the user's go.mod and go.sum.
import _ "github.com/ebitengine/purego"
