//go:build unix

package diskcache

import (
	"bufio"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newCache(t *testing.T) Cache {
	return Cache{Dir: filepath.Join(t.TempDir(), "a", "b"), MaxBytes: parts * 4 * leastCharge}
}

func (c Cache) has(key Key) bool {
	_, ok := c.Get(key)
	return ok
}

func TestADamagedEntryIsAMiss(t *testing.T) {
	c := newCache(t)
	c.Put(Key{0, 1}, []byte("value"))
	whole, err := os.ReadFile(c.path(Key{0, 1}))
	require.NoError(t, err)
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{whole[:i], flipped} {
			require.NoError(t, os.WriteFile(c.path(Key{0, 1}), damaged, 0o600))
			assert.False(t, c.has(Key{0, 1}))
		}
	}
	require.NoError(t, os.WriteFile(c.path(Key{0, 2}), whole, 0o600))
	assert.False(t, c.has(Key{0, 2}), "the entry of another key")
	c.Put(Key{0, 1}, []byte("again"))
	value, _ := c.Get(Key{0, 1})
	assert.Equal(t, "again", string(value))
}

func TestTheLeastRecentlyUsedGo(t *testing.T) {
	c := newCache(t)
	for i := range byte(4) {
		c.Put(Key{0, i}, nil)
		then := time.Now().Add(time.Duration(i)*time.Minute - 2*useGrain)
		require.NoError(t, os.Chtimes(c.path(Key{0, i}), then, then))
	}
	require.True(t, c.has(Key{0, 0}))
	c.Put(Key{0, 4}, make([]byte, leastCharge*3/2))
	c.Put(Key{0, 5}, make([]byte, 4*leastCharge))
	for i, want := range []bool{true, false, false, true, true, false} {
		assert.Equal(t, want, c.has(Key{0, byte(i)}), i)
	}
}

func TestTheCacheIsPrivate(t *testing.T) {
	c := newCache(t)
	c.Put(Key{}, nil)
	require.NoError(t, filepath.Walk(filepath.Dir(c.Dir), func(path string, info fs.FileInfo, err error) error {
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))
	require.NoError(t, os.Chmod(c.Dir, 0o777))
	assert.False(t, c.has(Key{}))
	c.Put(Key{1}, nil)
	assert.NoFileExists(t, c.path(Key{1}))
	require.NoError(t, os.Chmod(c.Dir, 0o700))
	assert.True(t, c.has(Key{}))
	if os.Chown(c.Dir, os.Geteuid()+1, -1) == nil { // which only root may
		assert.False(t, c.has(Key{}))
	}
}

func TestWritersThatAreKilledLeaveWholeEntries(t *testing.T) {
	value := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1<<20) }
	c := Cache{Dir: os.Getenv("WRITE_TO"), MaxBytes: parts * 16 << 20}
	for i := 0; c.Dir != ""; i++ {
		c.Put(Key{}, value(i))
		fmt.Println()
	}
	c.Dir = newCache(t).Dir
	var writers []*exec.Cmd
	for range 4 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
		cmd.Env = append(os.Environ(), "WRITE_TO="+c.Dir)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		require.True(t, bufio.NewScanner(out).Scan())
		writers = append(writers, cmd)
	}
	for _, cmd := range writers {
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait())
		for range 10 {
			got, ok := c.Get(Key{})
			require.True(t, ok && bytes.Equal(got, value(int(got[0]))))
		}
	}
}
