//go:build linux && amd64

package kernels

import (
	"go/format"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// constants returns the definitions of the package's own constants.
func (p project) constants() []string {
	var found []string
	for _, m := range regexp.MustCompile(`(?m)^\t(\w.*)`).FindAllStringSubmatch(p.folder("out")["constants.gen.go"], -1) {
		found = append(found, m[1])
	}
	return found
}

var numbers = map[string]string{"inc/sizes.h": "#pragma once\n// Threads.\n#define BLOCK_SIZE 256 // of a block\n", "a.cu": `#include <math.h>
#define SIZES "inc/sizes.h"
#include SIZES
#define HALF (BLOCK_SIZE / \
	2)
#define SQUARE(x) ((x) * (x))
#define SUM(a, b) (a + b)
#define AREA SQUARE(HALF)
#define LESS -3
#define MOST 0xFFFFFFFFFFFFFFFFull
#define EPS 1e-6f
#define TAU (2 * M_PI)
#define LONG 0.5L
#define TINY 4.9406564584124654e-324
#ifndef GIVEN
#define GIVEN 1
#endif
#define TILE 7
struct Tile { int n; };
namespace geo {
constexpr double gravity = -9.81, none = 0;
constexpr bool flat = true;
const int sides{7};
enum { north, south = 1 << 4, east };
}
struct Config { static constexpr short warps = 4; private: static constexpr int hidden = 1; };
constexpr int twice(int x) { return 2 * x; }
static constexpr size_t WIDE = twice(sizeof(Tile)) + 'a';
typedef unsigned int u32;
using count = u32;
typedef enum { first_lane = 3 } Lane;
const count LIMIT = 9;
constexpr int ROWS(6);
[[maybe_unused]] static const int __attribute__((aligned(8))) COLUMNS = first_lane + 1;
#define CAST ((u32)77)
#define PI ((real)3.25)

#define real float
#define THREAD threadIdx.x
#define UNKNOWN NOT_DEFINED
#define TWICE 1
#undef TWICE
#define TWICE 2
#if 0
#define NEVER 1
constexpr int never = 1;
#endif
constexpr float2 pair = {1, 2};
#define ENDLESS INFINITY
#if __CUDA_ARCH__ >= 900
#define STAGES 4
#else
#define STAGES 2
#endif
__global__ void k(Tile) { constexpr int local = 1; static_assert(local, ""); }
`}

func checkConstants(t *testing.T, p project, choice string) {
	said := p.generate(choice, "a.cu", "-DGIVEN=SUM(2,3)", "--arch", "90")
	assert.ElementsMatch(t, []string{
		"BlockSize = 256", "Half = 128", "Area = 16384", "Less = -3", "Most = 18446744073709551615", "Eps float32 = 1e-06",
		"Tau float64 = 6.283185307179586", "Long float64 = 0.5", "Tiny float64 = 5e-324", "Given = 5", "TileConst = 7", "GeoGravity float64 = -9.81", "GeoNone float64 = 0",
		"GeoFlat = true", "GeoSides = 7", "GeoNorth = 0", "GeoSouth = 16", "GeoEast = 17", "ConfigWarps = 4", "Wide = 105",
		"Limit = 9", "Rows = 6", "Columns = 4", "Cast = 77", "Pi float32 = 3.25",
	}, p.constants())
	assert.Contains(t, p.folder("out")["constants.gen.go"], "// Threads.\n\t// of a block\n\tBlockSize")
	assert.Contains(t, said, "the constant STAGES is left out: its value is not the same on every architecture")
	assert.Contains(t, said, "the constant ENDLESS is left out")
	assert.NotContains(t, said, "cudagen-")
}

func TestConstantsHaveTheCompilersValues(t *testing.T) { eachCompiler(t, numbers, checkConstants) }

func TestConstantsUnderTheOldestNVRTC(t *testing.T) {
	t.Parallel()
	checkConstants(t, newProject(t, "12.0", numbers), "--nvcc=false")
}

func TestAConstantOfSeveralFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, "13.2", map[string]string{"a.cu": "#define SAME 1\n#define OWN 1\n__global__ void k() {}", "b.cu": "#define SAME 1\n#define OWN 2"})
	p.generate("a.cu", "b.cu")
	assert.Equal(t, []string{"Same = 1", "OwnInA = 1", "OwnInB = 2"}, p.constants())
}

func TestCommentsOfEveryShapePassGofmt(t *testing.T) {
	t.Parallel()
	const comment = "// Title\n//\n//     indented\n// back\n//  * one\n//    more\n//\t1) tab\n// # heading\n// ``quoted''\n"
	p := newProject(t, "13.2", map[string]string{"a.cu": comment + "struct S {\n" + comment + "int a; ///< first\nint b; /* second */\npublic:\nunsigned c : 2; // third\n};\n" +
		comment + "#define N 1\n" + comment + "__global__ void k(S) {}"})
	p.generate("a.cu")
	files := p.folder("out")
	for _, name := range []string{"kernels.gen.go", "types.gen.go", "constants.gen.go"} {
		formatted, err := format.Source([]byte(files[name]))
		require.NoError(t, err)
		assert.Equal(t, string(formatted), files[name])
		assert.Contains(t, files[name], "indented")
	}
	assert.Regexp(t, `(?s)// first\n\tA +int32\n\t// second\n\tB +int32.*// third\nfunc \(r \*S\) C\(\)`, files["types.gen.go"])
}

func TestAKeywordThatIsAMacro(t *testing.T) {
	eachCompiler(t, map[string]string{"a.cu": "#define double float\n#define THIRD ((double)1 / 3)\n#define EXACT 0.1\n__global__ void k(double x) {}"},
		func(t *testing.T, p project, choice string) {
			p.generate(choice, "a.cu")
			assert.Equal(t, []string{"Third float32 = 0.33333334", "Exact float64 = 0.1"}, p.constants())
			assert.Equal(t, []string{"K(x float32)"}, p.methods())
		})
}
