// Package templates embeds the part of a generated package that does not vary with the header. It exists for the cudagen
// command; programs that use a GPU do not import it.
package templates

import "embed"

// Runtime holds two folders: ffi/ is the loader and the call path, and runtime/ what each package has of its own.
// They are Go packages, so that they are compiled, linted and tested as they stand.
//
//go:embed ffi runtime
var Runtime embed.FS
