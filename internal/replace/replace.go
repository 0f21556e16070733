// Package replace changes a set of files together. New contents go in, and after a full disk or an interrupt the files
// are all old or all new. After a kill each file is still whole, and the next run clears away what was left.
package replace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
)

// ErrInterrupted is the error for a signal that was held off until the files were in place.
var ErrInterrupted = errors.New("interrupted; the output was written whole")

// Files gives each path its content, or removes it if that is nil. A file keeps its permissions, and a symbolic link
// stays one: the file that it points to is replaced. The caller holds the [Lock] of their folders.
func Files(contents map[string][]byte) (err error) {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer func() {
		if signal.Stop(signals); err == nil && len(signals) > 0 {
			err = ErrInterrupted
		}
	}()

	staged := map[string]string{} // by the file that each will replace
	for path, text := range contents {
		if text == nil {
			continue
		}
		target := Target(path)
		staged[target] = filepath.Join(filepath.Dir(target), fmt.Sprintf(".%s.%d.tmp", filepath.Base(target), os.Getpid()))
		defer os.Remove(staged[target]) //nolint:errcheck // it is gone unless something failed
		if err := stage(staged[target], target, text); err != nil {
			return err
		}
	}
	for target, temporary := range staged {
		if err := os.Rename(temporary, target); err != nil {
			return err
		}
	}
	for path, text := range contents {
		if text == nil {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// Target returns the file that writing to path replaces.
func Target(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func stage(temporary, target string, text []byte) error {
	if err := os.WriteFile(temporary, text, 0o666); err != nil {
		return err
	}
	if old, err := os.Stat(target); err == nil {
		return os.Chmod(temporary, old.Mode().Perm())
	}
	return nil
}

var temporaryName = regexp.MustCompile(`^\.(.+)\.\d{1,9}\.tmp$`)

// Sweep removes from a folder the temporary files that a killed run left for the names that ours accepts.
// The caller holds the folder's [Lock], so no other run is writing them.
func Sweep(dir string, ours func(name string) bool) error {
	entries, _ := os.ReadDir(dir) // writing to the folder says what is wrong with it
	for _, entry := range entries {
		m := temporaryName.FindStringSubmatch(entry.Name())
		if m == nil || !ours(m[1]) || !entry.Type().IsRegular() {
			continue
		}
		if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// SweepFor is Sweep for one file.
func SweepFor(path string) error {
	target := Target(path)
	return Sweep(filepath.Dir(target), func(name string) bool { return name == filepath.Base(target) })
}
