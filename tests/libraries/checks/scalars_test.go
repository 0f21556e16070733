package checks

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
)

// rig is a cuBLAS handle on a thread with a context, and a vector of 1, 2, 3, 4.
type rig struct {
	*testing.T
	stream *core.Stream
	handle cublas.Handle
	x      core.Buffer[float32]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withRig(t *testing.T, test func(rig)) {
	coretest.Load(t)
	device := must(core.OpenDevice(0))
	defer device.Close()
	stream := must(device.NewStream(nil))
	defer stream.Close()
	x := must(core.Alloc[float32](device.PlainResource(core.DeviceMemory), stream, 4))
	defer x.Close()
	require.NoError(t, x.Upload(stream, []float32{1, 2, 3, 4}))
	require.NoError(t, stream.Do(func(w core.Work) error {
		handle := must(cublas.Create())
		require.NoError(t, cublas.SetStream(handle, w.Handle()))
		test(rig{t, stream, handle, x})
		return cublas.Destroy(handle)
	}, x.Bytes()))
}

func (r rig) holds(want ...float32) {
	r.Helper()
	got := make([]float32, 4)
	require.NoError(r, r.x.Download(r.stream, got))
	assert.Equal(r, want, got)
}

func (r rig) scale(alpha cublas.UntypedScalar) error {
	return cublas.ScalEx64(r.handle, 4, alpha, cublas.R32F, r.x.Ptr(), cublas.R32F, 1, cublas.R32F)
}

func host[T any](value T) cublas.UntypedScalar { return cublas.OnHost(&value).Untyped() }

func TestAScalarInTheWrongPlaceIsRefused(t *testing.T) {
	withRig(t, func(r rig) {
		two, onDevice := float32(2), cublas.OnDevice[float32](r.x.Ptr()+4)
		err := r.scale(onDevice.Untyped())
		require.ErrorIs(r, err, cublas.ErrInvalidValue)
		require.ErrorContains(r, err, "cublasScalEx_64: alpha is on the device, and cublasGetPointerMode_v2 says the host")

		require.NoError(r, cublas.SetPointerMode(r.handle, cublas.PointerModeDevice))
		require.ErrorContains(r, r.scale(host(two)), "alpha is on the host, and cublasGetPointerMode_v2 says the device")
		require.ErrorContains(r, cublas.Sscal(r.handle, 4, cublas.OnHost(&two), r.x.Ptr(), 1), "alpha is on the host")
		require.NoError(r, cublas.SetPointerMode(r.handle, cublas.PointerModeHost))
		require.NoError(r, r.scale(host(two)))
		r.holds(2, 4, 6, 8)
	})
}

func TestAnUntypedScalarOfTheWrongTypeIsRefused(t *testing.T) {
	withRig(t, func(r rig) {
		type pair struct{ Re, Im float32 }
		type weight float32
		type mixed struct {
			A float32
			B int32
		}
		h, x := r.handle, r.x.Ptr()
		scaleAs := func(alpha cublas.UntypedScalar, as cublas.DataType) error {
			return cublas.ScalEx64(h, 1, alpha, as, x, as, 1, as)
		}
		gemm := func(alpha, beta cublas.UntypedScalar, c cublas.DataType, compute cublas.ComputeType) error {
			return cublas.GemmEx(h, cublas.OpN, cublas.OpN, 1, 1, 1, alpha, x, c, 1, x, c, 1, beta, x, c, 1, compute, cublas.GemmDefault)
		}
		for want, err := range map[string]error{
			"alpha is float64, and alphaType calls for float32":                     r.scale(host(2.0)),
			"alpha is int32, and alphaType calls for float32":                       r.scale(host(int32(2))),
			"alpha is [4]uint8, and alphaType calls for float32":                    r.scale(host([4]byte{})),
			"alpha is complex64, and alphaType calls for float64":                   scaleAs(host(pair{}), cublas.R64F),
			"alpha is a struct of several types, and alphaType calls for complex64": scaleAs(host(mixed{}), cublas.C32F),
			"alpha is BFloat16, and alphaType calls for Float16":                    scaleAs(host(half.BFloat16(0)), cublas.R16F),
			"beta is Float16, and computeType calls for float32":                    gemm(host(float32(1)), host(half.Float16(0)), cublas.R16F, cublas.Compute32F),
			"alpha is float64, and computeType calls for complex128":                gemm(host(1.0), host(1i), cublas.C64F, cublas.Compute64F),
			"result is float64, and resultType calls for float32":                   cublas.Nrm2Ex64(h, 4, x, cublas.R32F, 1, host(0.0), cublas.R32F, cublas.R32F),
		} {
			require.ErrorIs(r, err, cublas.ErrInvalidValue, want)
			require.ErrorContains(r, err, want)
		}
		require.NoError(r, cublas.SetPointerMode(h, cublas.PointerModeDevice))
		require.ErrorContains(r, r.scale(cublas.OnDevice[float64](x).Untyped()), "alpha is float64")
		require.NoError(r, cublas.SetPointerMode(h, cublas.PointerModeHost))
		r.holds(1, 2, 3, 4)

		require.NoError(r, r.scale(host(weight(2))))
		require.NoError(r, r.scale(host([1]struct{ Value float32 }{{3}})))
		r.holds(6, 12, 18, 24)
	})
}

// These are the forms that a check could refuse by mistake.
func TestComplexScalarsAndRotationsPass(t *testing.T) {
	if coretest.Simulated() {
		t.Skip("this needs the real cuBLAS")
	}
	withRig(t, func(r rig) {
		h, x, c32 := r.handle, r.x.Ptr(), cublas.C32F
		require.NoError(r, cublas.RotEx(h, 1, x, c32, 1, x+8, c32, 1, host(float32(0)), host(complex64(1)), c32, c32))
		r.holds(3, 4, -1, -2)
		swap := [5]float32{-1, 0, 1, 1, 0}
		require.NoError(r, cublas.RotmEx(h, 2, x, cublas.R32F, 1, x+8, cublas.R32F, 1, host(swap), cublas.R32F, cublas.R32F))
		r.holds(-1, -2, 3, 4)
		require.ErrorContains(r, cublas.RotmEx(h, 2, x, cublas.R32F, 1, x+8, cublas.R32F, 1, host(swap[0]), cublas.R32F, cublas.R32F), "calls for [5]float32")
		require.NoError(r, cublas.GemmEx(h, cublas.OpN, cublas.OpN, 1, 1, 1, host(complex64(1i)), x, c32, 1, x, c32, 1,
			host(complex64(0)), x+8, c32, 1, cublas.Compute32F, cublas.GemmDefault))
		r.holds(-1, -2, -4, -3)
	})
}

// withTransform gives a function that multiplies x[0] by alpha into x[1], and the descriptor that it uses.
func withTransform(t *testing.T, test func(rig, cublaslt.MatrixTransformDesc, func(alpha cublaslt.UntypedScalar) error)) {
	withRig(t, func(r rig) {
		lt, desc := must(cublaslt.Create()), must(cublaslt.MatrixTransformDescCreate(cublas.R32F))
		layout, stream := must(cublaslt.MatrixLayoutCreate(cublas.R32F, 1, 1, 1)), r.stream.Handle()
		test(r, desc, func(alpha cublaslt.UntypedScalar) error {
			var zero float32
			return cublaslt.MatrixTransform(lt, desc, alpha, r.x.Ptr(), layout, cublaslt.OnHost(&zero).Untyped(), 0, 0, r.x.Ptr()+4, layout, stream)
		})
		require.NoError(r, r.stream.Sync(t.Context()))
		for _, err := range []error{cublaslt.MatrixLayoutDestroy(layout), cublaslt.MatrixTransformDescDestroy(desc), cublaslt.Destroy(lt)} {
			require.NoError(r, err)
		}
	})
}

func TestLtsScalarsGoByTheDescriptor(t *testing.T) {
	withTransform(t, func(r rig, desc cublaslt.MatrixTransformDesc, transform func(cublaslt.UntypedScalar) error) {
		single, double := float32(7), 7.0
		mode := func(m cublaslt.PointerMode) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(m)) }
		require.ErrorContains(r, transform(cublaslt.OnHost(&double).Untyped()), "alpha is float64, and CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE calls for float32")
		require.NoError(r, transform(cublaslt.OnHost(&single).Untyped()))
		require.NoError(r, cublaslt.MatrixTransformDescSetAttribute(desc, cublaslt.MatrixTransformDescPointerMode, mode(cublaslt.PointerModeDevice)))
		require.ErrorContains(r, transform(cublaslt.OnHost(&single).Untyped()), "alpha is on the host")
		r.holds(1, 7, 3, 4)

		product := must(cublaslt.MatmulDescCreate(cublas.Compute32F, cublas.R32F))
		defer func() { require.NoError(r, cublaslt.MatmulDescDestroy(product)) }()
		require.NoError(r, cublaslt.MatmulDescSetAttribute(product, cublaslt.MatmulDescPointerMode, mode(cublaslt.PointerModeAlphaDeviceVectorBetaHost)))
		vector := cublaslt.OnDevice[float32](r.x.Ptr()).Untyped()
		multiply := func(beta cublaslt.UntypedScalar) error {
			return cublaslt.Matmul(0, product, vector, 0, 0, 0, 0, beta, 0, 0, 0, 0, nil, 0, 0, cuda.Stream(0))
		}
		require.ErrorContains(r, multiply(vector), "beta is on the device, and CUBLASLT_MATMUL_DESC_POINTER_MODE says the host")
		require.ErrorContains(r, multiply(cublaslt.OnHost(&double).Untyped()), "beta is float64, and CUBLASLT_MATMUL_DESC_SCALE_TYPE calls for float32")
	})
}

func TestTheChecksDoNotAllocate(t *testing.T) {
	if !allocationFree {
		t.Skip("this call path allocates")
	}
	withRig(t, func(r rig) {
		assert.Zero(r, testing.AllocsPerRun(20, func() {
			one, inStruct := float32(1), struct{ Value float32 }{1}
			if r.scale(cublas.OnHost(&one).Untyped()) != nil || r.scale(cublas.OnHost(&inStruct).Untyped()) != nil {
				r.Fail()
			}
		}))
	})
}
