package replace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Lock waits until no other run is writing to the folders, and keeps the others out until unlock is called. The system drops
// the lock of a process that dies.
func Lock(dirs ...string) (unlock func(), err error) {
	var paths []string
	for _, dir := range dirs {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		paths = append(paths, Target(absolute))
	}
	slices.Sort(paths) // so that no two runs wait for each other

	var held []*flock.Flock
	unlock = func() {
		for _, lock := range held {
			_ = lock.Close() // it was only read
		}
	}
	for _, path := range slices.CompactFunc(paths, sameFolder) {
		lock := lockOf(path)
		if err := lock.Lock(); err != nil {
			unlock()
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
		held = append(held, lock)
	}
	return unlock, nil
}

func sameFolder(a, b string) bool {
	x, _ := os.Stat(a)
	y, _ := os.Stat(b)
	return os.SameFile(x, y)
}

// lockOf locks the folder itself, which leaves nothing in it. Windows locks only files, so one stands for the folder there.
func lockOf(dir string) *flock.Flock {
	if runtime.GOOS == "windows" {
		return flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("cudagen-%.8x.lock", sha256.Sum256([]byte(strings.ToLower(dir))))))
	}
	return flock.New(dir, flock.SetFlag(os.O_RDONLY))
}
