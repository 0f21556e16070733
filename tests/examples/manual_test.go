package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	require.NoError(t, err)
	return string(text)
}

func goBlocks(t *testing.T, page string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks)
	return blocks
}

func TestREADMEQuotesTheVectorAdd(t *testing.T) {
	for _, block := range goBlocks(t, "README.md") {
		assert.Contains(t, read(t, "examples/vectoradd/main.go"), block)
	}
}

// A reader who copies the page gets the whole example, which has tests of its own.
func TestTheTutorialIsItsExample(t *testing.T) {
	var files []string
	for _, name := range []string{"kernel.go", "kernel_test.go", "shop.go", "main.go", "shop_test.go"} {
		files = append(files, read(t, "examples/tutorial/"+name))
	}
	assert.Equal(t, strings.Join(files, "\n"), strings.Join(goBlocks(t, "docs/tutorial.md"), "\n"))
}
