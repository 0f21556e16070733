package kernels

import (
	"context"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/internal/kernelpack"
)

// backend is a compiler of CUDA C++. It keeps its results in the cache, and limits how many compiles run at once.
type backend interface {
	// compile returns a [*compiler.Error] if the source is wrong.
	compile(ctx context.Context, u unit) (*compiler.Image, error)
}

// toolchain is a backend, and what it can do.
type toolchain struct {
	backend
	compiler.Info
	name string
}

func (t *toolchain) String() string { return t.name + " " + t.Version.String() }

// unit is one compile.
type unit struct {
	dir    string // where the name and the relative paths of the flags start
	name   string
	text   string // of the file
	more   string // what follows it
	target kernelpack.Target
	flags  []string
	names  []string // the name expressions to instantiate
	// debug asks for debug information. The source is not told, so that it declares what it does in the builds that are embedded.
	debug bool
}
