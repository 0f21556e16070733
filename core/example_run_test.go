//go:build linux && amd64

package core_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
)

// The examples need a driver, so they cannot have Output comments, which would run them everywhere.
func TestExamplesPrintWhatTheySay(t *testing.T) {
	coretest.Device(t)
	var want string
	for _, match := range regexp.MustCompile(`fmt\.Println\(.*\) // (.*\n)`).FindAllSubmatch(must(os.ReadFile("example_test.go")), -1) {
		want += string(match[1])
	}

	out := must(os.Create(filepath.Join(t.TempDir(), "out")))
	defer out.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	for _, example := range []func(){
		Example, ExampleBuffer_UploadFrom, ExampleBuffer_WithHost, ExampleNewCache, ExampleNewLimitResource,
		ExampleReserve, ExampleStream_Capture, ExampleNewLeakTracer,
	} {
		example()
	}
	require.Equal(t, want, string(must(os.ReadFile(out.Name()))))
}
