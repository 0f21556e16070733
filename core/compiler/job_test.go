package compiler

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler/internal/include"
	"github.com/cudagen/cudagen/internal/diskcache"
)

func TestAnEntryOfFormat1IsRead(t *testing.T) {
	dir := t.TempDir()
	want := Image{Kind: PTX, Arch: "compute_80", Code: []byte("code"), Symbols: map[string]string{"f<int>": "_Z1f"}, Log: "log", Includes: []string{"a.h"}}
	j := job{
		key:    diskcache.KeyOf([]string{"a", "b"}, []string{"c"}),
		stamps: func() ([]include.Stamp, bool) { return []include.Stamp{{Path: "absent.h"}}, true },
		build:  func(context.Context) (*Image, error) { return nil, errors.New("it was built") },
	}
	require.NoError(t, os.Mkdir(filepath.Join(dir, cacheFolder), 0o700))
	require.NoError(t, os.CopyFS(filepath.Join(dir, cacheFolder), os.DirFS("testdata/compiled-1")))
	image, err := j.do(t.Context(), dir)
	require.NoError(t, err)
	want.Cached = true
	assert.Equal(t, want, *image)

	t.Chdir(dir)
	require.NoError(t, os.WriteFile("absent.h", nil, 0o600))
	_, err = j.do(t.Context(), dir)
	require.ErrorContains(t, err, "it was built", "its stamps were read too")
}
