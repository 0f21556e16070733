package blas_test

import (
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cudagen/cudagen/core/coretest"
)

//go:embed example_test.go
var examples string

// The examples need a driver, so they cannot have Output comments, which would run them everywhere.
func TestExamplesPrintWhatTheySay(t *testing.T) {
	coretest.Device(t)
	var want string
	for _, match := range regexp.MustCompile(`fmt\.Println\(.*\) // (.*\n)`).FindAllStringSubmatch(examples, -1) {
		want += match[1]
	}
	out := own(t, must(os.Create(filepath.Join(t.TempDir(), "out"))))
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	Example()
	ExampleGemmFused()
	assert.Equal(t, want, string(must(os.ReadFile(out.Name()))))
}
