package libraries

import (
	"fmt"
	"math"
	"math/cmplx"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/cufft"
	"github.com/cudagen/cudagen/generated/curand"
	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/generated/nvjitlink"
	"github.com/cudagen/cudagen/generated/nvml"
	"github.com/cudagen/cudagen/generated/nvrtc"
)

var onGPU = os.Getenv("CUDAGEN_GPU") == "1"

// gpu is a test on a thread whose context is device 0's.
type gpu struct {
	*testing.T
	device *core.Device
	stream *core.Stream
}

func needGPU(t *testing.T) {
	if !onGPU {
		t.Skip("this needs a GPU and CUDAGEN_GPU=1")
	}
}

func withGPU(t *testing.T, test func(gpu)) {
	needGPU(t)
	device, err := core.OpenDevice(0)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, device.Close()) })
	stream, err := device.NewStream(nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stream.Close()) })
	require.NoError(t, stream.Do(func(core.Work) error {
		test(gpu{t, device, stream})
		return nil
	}))
}

func upload[T any](g gpu, values []T) core.Buffer[T] {
	b, err := core.Alloc[T](g.device.PlainResource(core.DeviceMemory), g.stream, len(values))
	require.NoError(g, err)
	g.Cleanup(func() { assert.NoError(g, b.Close()) })
	require.NoError(g, b.Upload(g.stream, values))
	return b
}

func download[T any](g gpu, b core.Buffer[T]) []T {
	values := make([]T, b.Len())
	require.NoError(g, b.Download(g.stream, values))
	return values
}

func (g gpu) ok(err error) {
	g.Helper()
	require.NoError(g, err)
}

// The products are of an m by k and a k by n matrix, stored by columns.
const m, n, k = 5, 3, 7

// whole returns small whole numbers, whose products are exact.
func whole(count, seed int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32((i*i+seed*i+seed)%11 - 5)
	}
	return values
}

func product(alpha float32, a, b []float32, beta float32, c []float32) []float32 {
	out := make([]float32, m*n)
	for i := range out {
		out[i] = beta * c[i]
		for l := range k {
			out[i] += alpha * a[i%m+l*m] * b[l+i/m*k]
		}
	}
	return out
}

func (g gpu) cublas() cublas.Handle {
	h, err := cublas.Create()
	g.ok(err)
	g.ok(cublas.SetStream(h, g.stream.Handle()))
	return h
}

func TestGemmTakesScalarsFromTheHostAndTheDevice(t *testing.T) {
	withGPU(t, func(g gpu) {
		h := g.cublas()
		defer func() { g.ok(cublas.Destroy(h)) }()
		a, b, c, alpha, beta := whole(m*k, 1), whole(k*n, 2), whole(m*n, 3), float32(2), float32(-3)
		da, db, scalars := upload(g, a), upload(g, b), upload(g, []float32{alpha, beta})
		for mode, s := range map[cublas.PointerMode][2]cublas.Scalar[float32]{
			cublas.PointerModeHost:   {cublas.OnHost(&alpha), cublas.OnHost(&beta)},
			cublas.PointerModeDevice: {cublas.OnDevice[float32](scalars.Ptr()), cublas.OnDevice[float32](scalars.Ptr() + 4)},
		} {
			dc := upload(g, c)
			g.ok(cublas.SetPointerMode(h, mode))
			g.ok(cublas.Sgemm(h, cublas.OpN, cublas.OpN, m, n, k, s[0], da.Ptr(), m, db.Ptr(), k, s[1], dc.Ptr(), m))
			assert.Equal(g, product(alpha, a, b, beta, c), download(g, dc), mode)
		}

		// A complex scalar on the host must be aligned to 16 bytes, and one that is a result comes back.
		g.ok(cublas.SetPointerMode(h, cublas.PointerModeHost))
		x, factor, dot := upload(g, []complex128{1 + 2i, 3}), 2i, complex128(0)
		g.ok(cublas.Zscal(h, 2, cublas.OnHost(&factor), x.Ptr(), 1))
		g.ok(cublas.Zdotu(h, 2, x.Ptr(), 1, x.Ptr(), 1, cublas.OnHost(&dot)))
		assert.Equal(g, -24-16i, dot)
		assert.ErrorIs(g, cublas.Sgemm(h, cublas.OpN, cublas.OpN, -1, n, k, cublas.OnHost(&alpha), 0, m, 0, k, cublas.OnHost(&beta), 0, m), cublas.ErrInvalidValue)
	})
}

func TestABatchIsFactorised(t *testing.T) {
	withGPU(t, func(g gpu) {
		h := g.cublas()
		defer func() { g.ok(cublas.Destroy(h)) }()
		regular, singular := upload(g, []float32{2, 4, 3, 2}), upload(g, []float32{2, 1, 4, 2})
		batch, pivots, info := upload(g, []cuda.DevicePtr{regular.Ptr(), singular.Ptr()}), upload(g, make([]int32, 4)), upload(g, []int32{-1, -1})
		g.ok(cublas.SgetrfBatched(h, 2, batch.Ptr(), 2, pivots.Ptr(), info.Ptr(), 2))
		assert.Equal(g, []float32{4, 0.5, 2, 2}, download(g, regular))
		assert.Equal(g, []int32{2, 2, 1, 2}, download(g, pivots))
		assert.Equal(g, []int32{0, 2}, download(g, info))
	})
}

func TestLtMultipliesWithTheAlgorithmThatItSuggests(t *testing.T) {
	withGPU(t, func(g gpu) {
		h, err := cublaslt.Create()
		g.ok(err)
		defer func() { g.ok(cublaslt.Destroy(h)) }()
		desc, err := cublaslt.MatmulDescCreate(cublas.Compute32F, cublas.R32F)
		g.ok(err)
		defer func() { g.ok(cublaslt.MatmulDescDestroy(desc)) }()
		layout := func(rows, columns uint64) cublaslt.MatrixLayout {
			l, err := cublaslt.MatrixLayoutCreate(cublas.R32F, rows, columns, int64(rows))
			g.ok(err)
			g.Cleanup(func() { g.ok(cublaslt.MatrixLayoutDestroy(l)) })
			return l
		}
		la, lb, lc := layout(m, k), layout(k, n), layout(m, n)
		preference, err := cublaslt.MatmulPreferenceCreate()
		g.ok(err)
		defer func() { g.ok(cublaslt.MatmulPreferenceDestroy(preference)) }()
		suggested := make([]cublaslt.MatmulHeuristicResult, 2)
		count, err := cublaslt.MatmulAlgoGetHeuristic(h, desc, la, lb, lc, lc, preference, suggested)
		g.ok(err)
		require.Positive(g, count)

		a, b, c, alpha, beta := whole(m*k, 4), whole(k*n, 5), whole(m*n, 6), float32(-1), float32(4)
		d := upload(g, make([]float32, m*n))
		g.ok(cublaslt.Matmul(h, desc, cublaslt.OnHost(&alpha).Untyped(), upload(g, a).Ptr(), la, upload(g, b).Ptr(), lb,
			cublaslt.OnHost(&beta).Untyped(), upload(g, c).Ptr(), lc, d.Ptr(), lc, &suggested[0].Algo, 0, 0, g.stream.Handle()))
		assert.Equal(g, product(alpha, a, b, beta, c), download(g, d))
	})
}

func TestAnFFTAndItsInverse(t *testing.T) {
	withGPU(t, func(g gpu) {
		const size = 24
		signal := make([]complex64, size)
		for i, v := range whole(size, 7) {
			signal[i] = complex(v, float32(i%3))
		}
		plan, err := cufft.Plan1D(size, cufft.C2C, 1)
		g.ok(err)
		defer func() { g.ok(cufft.Destroy(plan)) }()
		g.ok(cufft.SetStream(plan, g.stream.Handle()))
		data := upload(g, signal)
		g.ok(cufft.ExecC2C(plan, data.Ptr(), data.Ptr(), cufft.Forward))
		for f, got := range download(g, data) {
			var want complex128
			for i, v := range signal {
				want += complex128(v) * cmplx.Rect(1, -2*math.Pi*float64(f*i)/size)
			}
			assert.Less(g, cmplx.Abs(want-complex128(got)), 1e-3, "frequency %d", f)
		}
		g.ok(cufft.ExecC2C(plan, data.Ptr(), data.Ptr(), cufft.Inverse))
		for i, got := range download(g, data) {
			assert.Less(g, cmplx.Abs(complex128(got/size-signal[i])), 1e-4, "sample %d", i)
		}
	})
}

func TestTheDevicesRandomNumbersAreTheHosts(t *testing.T) {
	withGPU(t, func(g gpu) {
		normals := upload(g, make([]float64, 4096))
		generator := seeded(t, curand.CreateGenerator)
		defer func() { g.ok(curand.DestroyGenerator(generator)) }()
		g.ok(curand.SetStream(generator, g.stream.Handle()))
		g.ok(curand.GenerateNormalDouble(generator, normals.Ptr(), 4096, 10, 2))

		want, host := make([]float64, 4096), seeded(t, curand.CreateGeneratorHost)
		defer func() { g.ok(curand.DestroyGenerator(host)) }()
		g.ok(curand.GenerateNormalDoubleRaw(host, &want[0], 4096, 10, 2))
		assert.InDelta(g, 10.717480, want[0], 1e-6)
		assert.InDeltaSlice(g, want, download(g, normals), 1e-9)
	})
}

func TestOneRankReducesToItself(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("NCCL is for Linux")
	}
	t.Setenv("NCCL_SOCKET_IFNAME", "lo")
	withGPU(t, func(g gpu) {
		id, err := nccl.GetUniqueID()
		g.ok(err)
		comm, err := nccl.CommInitRankConfig(1, id, 0, nccl.NewConfig())
		g.ok(err)
		defer func() { g.ok(nccl.CommDestroy(comm)) }()
		ranks, err := nccl.CommCount(comm)
		g.ok(err)
		assert.EqualValues(g, 1, ranks)
		values := whole(1000, 8)
		sum := upload(g, make([]float32, len(values)))
		g.ok(nccl.AllReduce(upload(g, values).Ptr(), sum.Ptr(), 1000, nccl.Float32, nccl.Sum, comm, g.stream.Handle()))
		assert.Equal(g, values, download(g, sum))
	})
}

func TestNVMLAgreesWithNvidiaSMI(t *testing.T) {
	needGPU(t)
	out, err := exec.Command("nvidia-smi", "--id=0", "--query-gpu=name,uuid,memory.total", "--format=csv,noheader,nounits").Output()
	require.NoError(t, err)
	require.NoError(t, nvml.Init())
	defer func() { require.NoError(t, nvml.Shutdown()) }()
	device, err := nvml.DeviceGetHandleByIndex(0)
	require.NoError(t, err)
	name, err := nvml.DeviceGetName(device)
	require.NoError(t, err)
	uuid, err := nvml.DeviceGetUUID(device)
	require.NoError(t, err)
	memory := nvml.NewMemoryV2()
	require.NoError(t, nvml.DeviceGetMemoryInfoV2(device, memory))
	want := strings.Split(strings.TrimSpace(string(out)), ", ")
	require.Len(t, want, 3)
	assert.Equal(t, want[0], name)
	assert.Equal(t, want[1], uuid)
	total, err := strconv.ParseFloat(want[2], 64)
	require.NoError(t, err)
	assert.InDelta(t, total, float64(memory.Total)/(1<<20), 1)
}

func loaded[V fmt.Stringer](get func() (string, V, error)) func() (string, fmt.Stringer, error) {
	return func() (string, fmt.Stringer, error) { return get() }
}

func TestTheSearchFindsEveryLibrary(t *testing.T) {
	needGPU(t)
	for _, get := range []func() (string, fmt.Stringer, error){
		loaded(cuda.Loaded), loaded(nvml.Loaded), loaded(nvrtc.Loaded), loaded(nvjitlink.Loaded), loaded(cublas.Loaded),
		loaded(cublaslt.Loaded), loaded(cufft.Loaded), loaded(curand.Loaded), loaded(nccl.Loaded),
	} {
		if path, version, err := get(); assert.NoError(t, err) {
			assert.FileExists(t, path)
			t.Log(path, version)
		}
	}
	_, driver, _ := cuda.Loaded()
	_, management, _ := nvml.Loaded()
	assert.EqualValues(t, driver, management, "NVML goes by the driver's release")

	program, err := nvrtc.CreateProgram("__global__ void k() {}", "k.cu", nil, nil)
	require.NoError(t, err)
	assert.NoError(t, nvrtc.CompileProgram(program, nil), "NVRTC finds its built-ins")
}
