//go:build !linux

package include

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
