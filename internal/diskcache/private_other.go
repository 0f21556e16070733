//go:build !unix

package diskcache

import "io/fs"

// private relies on the access list that a folder inherits from the user's profile.
func private(fs.FileInfo) bool { return true }
