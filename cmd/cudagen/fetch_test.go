package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFetchPrintsAFolderThatIsASource(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	require.NoError(t, w.AddFS(fstest.MapFS{"a/include/cuda.h": {Data: []byte(tinyHeader)}}))
	require.NoError(t, w.Close())
	manifest := fmt.Appendf(nil, `{"cuda_cudart":{"linux-x86_64":{"relative_path":"a.zip","sha256":"%x"}}}`, sha256.Sum256(archive.Bytes()))
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"redistrib_13.3.0.json": {Data: manifest}, "a.zip": {Data: archive.Bytes()}}))
	defer server.Close()
	cache := t.TempDir()
	t.Setenv("CUDAGEN_CACHE", cache)

	got := invoke("fetch", "13.3.0", "--mirror", server.URL)
	require.Equal(t, 0, got.code, got.stderr)
	assert.Contains(t, got.stderr, "checksum matches")
	assert.True(t, strings.HasPrefix(got.stdout, cache), got.stdout)
	imported := invoke("import", strings.TrimSuffix(got.stdout, "\n"), "--spec", t.TempDir())
	assert.Equal(t, 0, imported.code, imported.stderr)
}
