//go:build unix

package diskcache

import (
	"io/fs"
	"os"
	"syscall"
)

func private(dir fs.FileInfo) bool {
	return int(dir.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && dir.Mode().Perm()&0o022 == 0
}
