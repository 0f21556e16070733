package reports

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/requires"
	"github.com/cudagen/cudagen/tests/fixture"
)

const program = `package main

import "example.com/app/gpu"

func main() {
	_ = gpu.FutureRaw
	_ = gpu.MemcpyWithAttributesAsync
	_ = gpu.CtxCreateV4
	_ = new(gpu.GraphNodeParams).Conditional
	_ = gpu.MemPoolProps{MaxSize: 1}
	_ = gpu.CtxSyncMemOps
	_, _, _ = gpu.CtxCreate, gpu.MemAdvise, gpu.MemLocation{ID: 1}
}
`

func TestRequiresReadsAPackageThatAUserGenerated(t *testing.T) {
	t.Parallel()
	dir, root := t.TempDir(), fixture.Root(t)
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	require.NoError(t, err)
	const purego = "github.com/ebitengine/purego"
	write(t, dir, "go.mod", "module example.com/app\n\ngo 1.26.0\n\nrequire "+output(t, root, "go", "list", "-m", purego))
	write(t, dir, "go.sum", string(sums))
	write(t, dir, "main.go", program)
	output(t, dir, binary, "generate", futureHeader(t, t.TempDir(), "CUresult cuFuture(int *p);\n"), "-o", "gpu", "--package", "gpu", "--docs")

	needs, err := requires.Analyze(dir, "./...")
	require.NoError(t, err)
	var got []string
	for _, use := range needs.Uses {
		got = append(got, fmt.Sprint(use.Line, " ", use.Name, " ", use.Version))
	}
	assert.Equal(t, []string{
		"6 gpu.FutureRaw 13.4",
		"7 gpu.MemcpyWithAttributesAsync 13.2",
		"8 gpu.CtxCreateV4 12.5",
		"9 gpu.GraphNodeParams.Conditional 12.4",
		"9 gpu.GraphNodeParams 12.2",
		"10 gpu.MemPoolProps.MaxSize 12.2",
		"11 gpu.CtxSyncMemOps 12.1",
	}, got)
}
