package include

import (
	"io/fs"
	"syscall"
)

// changeTime cannot be set, so it tells apart files that an archive gave the same time and size.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
