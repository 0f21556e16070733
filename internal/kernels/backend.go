package kernels

import (
	"context"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/internal/kernelpack"
)

// backend is a compiler of CUDA C++. It keeps its results in the cache, and limits how many compiles run at once.
// If the input is wrong, the error is a [*compiler.Error].
type backend interface {
	compile(ctx context.Context, u unit) (*compiler.Image, error)
	// assemble makes machine code of the PTX of a whole module. It takes from the flags those that bear on that.
	assemble(ctx context.Context, ptx []byte, u unit) ([]byte, error)
}

// toolchain is a backend, and what it can do.
type toolchain struct {
	backend
	compiler.Info
	name string
	// hosted says that it takes host code, and so reads the system's headers. Every file with an absolute name is then foreign.
	hosted bool
}

func (t *toolchain) String() string { return t.name + " " + t.Version.String() }

// unit is one compile: of a file, then of a tail, and then of checks.
type unit struct {
	dir    string // where the name and the relative paths of the flags start
	name   string
	text   string // of the file
	tail   string // it may use macros, and is much the same in every compile of the file
	checks string // they use none
	target kernelpack.Target
	flags  []string
	names  []string // the name expressions to instantiate
	// debug asks for debug information. The source is not told, so that it declares what it does in the builds that are embedded.
	debug bool
	// relocatable lets the code refer to what other files define.
	relocatable bool
}
