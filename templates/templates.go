// Package templates embeds the part of a generated package that does not vary with the header: the loader, the call
// path and the errors. It exists for the cudagen command; programs that use a GPU do not import it.
package templates

import "embed"

// Runtime holds the folder runtime/, which is a Go package so that it is compiled, linted and tested as it stands.
//
//go:embed runtime
var Runtime embed.FS
