// Package diskcache keeps values in files that many processes share. It takes no locks: an entry appears by a rename, and
// carries a checksum. Whatever goes wrong is a miss.
package diskcache

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Key names a value.
type Key [sha256.Size]byte

// Cache is a folder that holds nothing else. It is split by the first digit of a key, and each part is bounded by itself,
// so that a Put looks at a sixteenth of the entries.
type Cache struct {
	Dir      string
	MaxBytes int64
}

const (
	parts = 16
	// leastCharge is what an entry counts as at least, which bounds their number.
	leastCharge = 16 << 10
	// useGrain is how old the time of an entry's last use may get before it is written again.
	useGrain = time.Hour
)

func (c Cache) path(key Key) string {
	name := hex.EncodeToString(key[:])
	return filepath.Join(c.Dir, name[:1], name)
}

// Usable refuses a folder in which another user could have put code for us to run.
func (c Cache) Usable() bool {
	info, err := os.Stat(c.Dir)
	return err == nil && private(info)
}

func checksum(key Key, value []byte) []byte {
	h := sha256.New()
	h.Write(key[:])
	h.Write(value)
	return h.Sum(nil)
}

// Get returns the value of a key, if there is a whole one.
func (c Cache) Get(key Key) ([]byte, bool) {
	path := c.path(key)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > c.MaxBytes/parts || !c.Usable() {
		return nil, false
	}
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size || !bytes.Equal(data[:sha256.Size], checksum(key, data[sha256.Size:])) {
		return nil, false
	}
	if now := time.Now(); now.Sub(info.ModTime()) > useGrain {
		_ = os.Chtimes(path, now, now)
	}
	return data[sha256.Size:], true
}

// Put stores a value if it can, and removes the least recently used ones to make room.
func (c Cache) Put(key Key, value []byte) {
	path, size := c.path(key), int64(sha256.Size+len(value))
	dir := filepath.Dir(path)
	if size > c.MaxBytes/parts || os.MkdirAll(c.Dir, 0o700) != nil || !c.Usable() || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	f, err := os.CreateTemp(dir, "new")
	if err != nil {
		return
	}
	_, err = f.Write(append(checksum(key, value), value...))
	if f.Close() != nil || err != nil || os.Rename(f.Name(), path) != nil {
		_ = os.Remove(f.Name())
	}
	trim(dir, c.MaxBytes/parts)
}

// trim counts what a killed writer left like any entry, so that goes in its turn.
func trim(dir string, room int64) {
	entries, _ := os.ReadDir(dir)
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos {
		if room -= max(info.Size(), leastCharge); room < 0 {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}

// Root returns the folder that cudagen keeps things in: dir, or else $CUDAGEN_CACHE, or else cudagen in the user's cache
// folder. It returns nothing if that is "off", or if the user has no such folder.
func Root(dir string) string {
	if dir = cmp.Or(dir, os.Getenv("CUDAGEN_CACHE")); dir == "off" {
		return ""
	}
	return cmp.Or(dir, defaultRoot())
}

// Store returns the folder for what cannot be done without, and so is kept even if the cache is off. There may be none.
func Store() string { return cmp.Or(Root(""), defaultRoot()) }

func defaultRoot() string {
	user, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(user, "cudagen")
}

// KeyOf hashes lists of strings, so that no two lists of lists give the same bytes.
func KeyOf(lists ...[]string) (key Key) {
	h := sha256.New()
	for _, list := range lists {
		fmt.Fprintln(h, len(list))
		for _, s := range list {
			fmt.Fprint(h, len(s), ":", s)
		}
	}
	h.Sum(key[:0])
	return key
}
